-- A ledger as format 2 wrote it. Never regenerate it: every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE stalwart_audit (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	event TEXT NOT NULL, 
	session TEXT, 
	user TEXT, 
	call TEXT, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "stalwart_audit" VALUES(1,1800000000.0,'decision','s-1',NULL,'18f7b4e37964e052357dfafcbd18','{"event":"decision","decision_id":"fe29e00cc98ce89188e53fa0","decision":"allow","check":"catalogue","rule":"read","tool":"get_order","arguments":{},"kind":"read","kind_source":"inferred","fired":[],"session":"f7e04b134310249e","version":"25915ac76389ef47"}');
INSERT INTO "stalwart_audit" VALUES(2,1800000000.0,'outcome','s-1',NULL,'18f7b4e37964e052357dfafcbd18','{"event":"outcome","decision_id":"fe29e00cc98ce89188e53fa0","outcome":"ran"}');
CREATE TABLE stalwart_journal (
	id TEXT NOT NULL, 
	session TEXT, 
	seq BIGINT, 
	at DOUBLE NOT NULL, 
	event TEXT NOT NULL, 
	tool TEXT, 
	failed BOOLEAN NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (session, seq)
);
INSERT INTO "stalwart_journal" VALUES('18f7b4e3796545875759c942fc48','s-1',0,1800000000.0,'saw',NULL,0,'{"event":"saw","key":"list_orders","digest":"2054b421ba9597e686073a1db97cea","result":"[\"B-1\"]","tool":"list_orders","grounds":true,"unmatched":true}');
INSERT INTO "stalwart_journal" VALUES('18f7b4e37964e052357dfafcbd18','s-1',1,1800000000.0,'admitted','get_order',0,'{"event":"admitted","id":"18f7b4e37964e052357dfafcbd18","tool":"get_order","kind":"read","identity":["get_order",{}],"call_id":null,"user":null,"at":1800000000.0,"version":"25915ac76389ef47","marks":[],"heard":"","run":"","decision_id":"fe29e00cc98ce89188e53fa0"}');
INSERT INTO "stalwart_journal" VALUES('18f7b4e379904331b893c4fe4f88','s-1',2,1800000000.0,'settled',NULL,0,'{"event":"settled","seq":0,"outcome":"ran","result":"{\"order_id\":\"A-7\"}","composed":true}');
CREATE TABLE stalwart_keys (
	"key" BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	call TEXT NOT NULL, 
	PRIMARY KEY ("key", at, call)
)
 WITHOUT ROWID

;
CREATE TABLE stalwart_meta (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "stalwart_meta" VALUES('secret','784efedc95b374e3c54ad99096ee52d7053c1dc4ffae59396f4e6a3b93a37759');
INSERT INTO "stalwart_meta" VALUES('id','daef94c2379fa637486734709e61bbbf');
INSERT INTO "stalwart_meta" VALUES('format:ledger','2');
CREATE TABLE stalwart_pruned (
	user TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (user, tool)
);
CREATE TABLE stalwart_questions (
	id TEXT NOT NULL, 
	session TEXT NOT NULL, 
	asked_at DOUBLE NOT NULL, 
	open_until DOUBLE, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX ix_stalwart_questions_session ON stalwart_questions (session);
CREATE INDEX ix_stalwart_questions_open_until ON stalwart_questions (open_until);
CREATE INDEX ix_stalwart_audit_at ON stalwart_audit (at);
CREATE INDEX ix_stalwart_audit_call ON stalwart_audit (call);
CREATE TRIGGER stalwart_audit_no_update BEFORE update ON stalwart_audit BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE TRIGGER stalwart_audit_no_delete BEFORE delete ON stalwart_audit BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
COMMIT;
