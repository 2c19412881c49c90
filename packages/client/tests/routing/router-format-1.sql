-- A store as format 1 wrote it. Every later release must open it, so never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE stalwart_meta (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "stalwart_meta" VALUES('secret','c06b28027301475d30325ce40a8a7bf13217c02ccfa634f38d441a44600638b3');
INSERT INTO "stalwart_meta" VALUES('id','dabbd2306edd9430769b8c6cc530edd9');
INSERT INTO "stalwart_meta" VALUES('format:router','1');
CREATE TABLE stalwart_router (
	shelf TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (shelf, name)
);
INSERT INTO "stalwart_router" VALUES('tools/desk','fbdc263fa5e4307b7629481cdd6ffd0c','{"tools":[{"name":"list_orders","description":"List the orders."},{"name":"cancel_order","schema":{"properties":{"order_id":{"type":"string"}},"additionalProperties":false},"declared":[{"source":"file","words":{"kind":"write"},"shared":true}]}],"rules":null,"sources":{"list_orders":{"path":"/orders"}},"unreadable":[]}');
INSERT INTO "stalwart_router" VALUES('rules/desk','fbdc263fa5e4307b7629481cdd6ffd0c','[{"name":"rules.yaml","language":"sheet","text":"[{ \"action\": \"cancel_order\", \"allow\": true }]\n"}]');
INSERT INTO "stalwart_router" VALUES('versions/desk','000000000001','{"agent":"desk","number":1,"id":"fbdc263fa5e4307b7629481cdd6ffd0c","at":1799088738.4930017,"tool_count":2,"rule_files":["rules.yaml"],"lints":[{"rule":"no-undo","tools":["cancel_order"],"message":"`cancel_order` is a write with no undo, so a failed run leaves it done: declare its `undo`"}]}');
INSERT INTO "stalwart_router" VALUES('numbers/desk','fbdc263fa5e4307b7629481cdd6ffd0c','1');
INSERT INTO "stalwart_router" VALUES('versions-keys/desk','k','["1fb6769e7fb543ed935b5a6659d17aea",{"agent":"desk","number":1,"id":"fbdc263fa5e4307b7629481cdd6ffd0c","at":1799088738.4930017,"tool_count":2,"rule_files":["rules.yaml"],"lints":[{"rule":"no-undo","tools":["cancel_order"],"message":"`cancel_order` is a write with no undo, so a failed run leaves it done: declare its `undo`"}]}]');
INSERT INTO "stalwart_router" VALUES('feedback/desk','000000000001','{"text":"my purchase history","up":false,"meant":"list_orders","user":"71b3300c563b5fe4c7e126929bfa3e4a"}');
INSERT INTO "stalwart_router" VALUES('feedback/desk','000000000002','{"text":"purchase history please","up":false,"meant":"list_orders","user":"c05b45af68f4b1e149561f86cde88b65"}');
INSERT INTO "stalwart_router" VALUES('feedback/desk','000000000003','{"text":"I want the purchase history","up":false,"meant":"list_orders","user":"4ea439849316f627fc7692e87d6290a4"}');
INSERT INTO "stalwart_router" VALUES('feedback-counts/','desk','3');
INSERT INTO "stalwart_router" VALUES('vocabularies/desk','000000000001','{"number":1,"parent":0,"at":1799088738.8034282,"phrases":{"list_orders":["history","purchase"]}}');
INSERT INTO "stalwart_router" VALUES('heads/','desk','{"catalogue":"fbdc263fa5e4307b7629481cdd6ffd0c","vocabulary":1,"settings":{"on_unread":"ask","k":null,"floor":null,"composer":null}}');
INSERT INTO "stalwart_router" VALUES('scans/shop','000000000001','{"project":"shop","file":"rules.yaml","findings":[{"severity":"high","rule":"gap","subject":"pay","message":"A gap.","file":"rules.yaml","line":2,"reproduction":[],"fix":null,"id":"a4338da41ed2e82f","new":true,"triage":"open","note":""}],"undecided":[],"asked":0,"passed":true,"number":1,"at":1799088738.8105056,"fixed":[]}');
INSERT INTO "stalwart_router" VALUES('projects/','shop','{"rules.yaml":1}');
INSERT INTO "stalwart_router" VALUES('triage/shop','a4338da41ed2e82f','["accepted",""]');
INSERT INTO "stalwart_router" VALUES('heard/','757f1e8e3d894e68ba89be77cce586eb','[1,"42b78a0b9f2f8c21b2846a280e779bfb"]');
COMMIT;
