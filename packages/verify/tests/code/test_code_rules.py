"""Each fault as people write it, beside what only looks like it. Just the lines that end in `!` are faults."""

import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stalwart_verify.code import check_code


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


SECRETS = {"<KEY>": made_up(32), "<HEX>": made_up(40, "0123456789abcdef"), "<WORD>": made_up(7).lower() + "42"}

CASES = {
    "shell-injection.py": r"""
import asyncio, os, re, shlex
import subprocess as sp
from os import system as run_it
from shlex import quote
from subprocess import *
ALLOWED = {"a": "ls"}
def direct(x, n: int, mode: Literal["a", "b"], *rest):
    os.system("ls " + x) !
    os.popen("ls %s" % x).read() !
    run_it("ls {}".format(x)) !
    sp.run(f"ls {x}", shell=True) !
    check_output(args=" ".join(["ls", x]), shell=True) !
    sp.getoutput(f"ls {x.strip().lower()}") !
    sp.run(["bash", "-lc", f"ls {x}"]) !
    sp.run(["docker", "exec", x, "sh", "-c", x]) !
    sp.run(["bash", "-o", "pipefail", "-c", x]) !
    sp.run(["cmd", "/c", "dir", x]) !
    os.system(" ".join(rest)) !
    os.system(f"ls {x['path']}") !
    os.system(f"echo '{quote(x)}'") !
    os.system('echo "%s"' % quote(x)) !
    os.system('echo "' + quote(x) + '"') !
    os.system(f"ls {quote(x)} {x}") !
    options = dict(shell=True)
    sp.run(x, **options) !
    sp.run(["ls", x])
    sp.run(["git", "-c", x])
    sp.run(["sh", "script.sh", "-c", x])
    sp.run(["sh", "-c", 'ls "$1"', "sh", x])
    sp.run(x, shell=False)
    sp.run("ls", shell=True, cwd=x)
    os.system(f"ls {quote(x)} | grep 'a' {shlex.quote(x)}")
    os.system(shlex.join(["ls", x]))
    os.system(" ".join(quote(each) for each in rest))
    os.system(" ".join(map(quote, rest)))
    os.system(" ".join([quote(x) for x in rest]))
    os.system(f"sleep {n} {int(x)} {mode}")
    os.system(ALLOWED[x] + ALLOWED.get(x, "ls"))
async def variables(x, names):
    command = "ls"
    os.system(command)
    command += " " + x
    await asyncio.create_subprocess_shell(command) !
    parts = ["ls"]
    parts.append(x)
    os.system(" ".join(parts)) !
    for name in names:
        os.system(f"rm {name}") !
    a, b = "ls", x
    os.system(a)
    os.system(b) !
    if names:
        x = quote(x)
    os.system(f"ls {x}") !
    x = quote(x)
    os.system(f"ls {x}")
def listed(x):
    if x not in ALLOWED:
        raise ValueError(x)
    os.system(x)
def matched(x, y):
    if not re.fullmatch(r"\w+", x):
        return
    if ";" in y:
        return
    os.system(x)
    os.system(y) !
def matched_in_part(x):
    if not re.match(r"\w+", x):
        return
    os.system(x) !
def only_warned(x):
    if x not in ALLOWED:
        print("odd")
    os.system(x) !
def changed_after(x, y):
    if x not in ALLOWED:
        return
    x = x + y
    os.system(x) !
def _constant(command):
    os.system(command)
def _passed(command):
    os.system(command) !
def _safely(x):
    return "ls " + quote(x)
def _plainly(x):
    return "ls " + x
def helpers(x):
    _constant("ls")
    _passed(f"ls {x}")
    os.system(_safely(x))
    os.system(_plainly(x)) !
class Tools:
    def method(self, x):
        os.system(self.program)
        os.system(f"{self.program} {x}") !
""",
    "shell-injection.ts": r"""
import * as cp from "node:child_process";
import { exec, execSync as sh, spawn, execFile } from "child_process";
import { promisify } from "util";
import { quote } from "shell-quote";
const run = promisify(exec);
export async function a(x: string, n: number, { path }: Options, all: string[]) {
  await run(`ls ${x}`); !
  cp.exec("ls " + path); !
  sh(["ls", x].join(" ")); !
  spawn("ls", [x], { shell: true }); !
  execFile("/bin/sh", ["-c", x]); !
  const { dir } = x as any;
  exec(`ls ${dir}`); !
  exec(`ls ${JSON.stringify(x)}`); !
  all.forEach((each) => exec(`rm ${each}`)); !
  ["a", "b"].forEach((each) => exec(`rm ${each}`));
  spawn("ls", [x]);
  exec("ls", { cwd: x }, (error, out) => out);
  exec(`sleep ${n} ${quote([x])}`);
  exec(`ls '${x.replace(/'/g, "'\\''")}'`);
  exec(`ls ${x.replace(/'/g, "'\\''")}`); !
  /a/.exec(x);
  db.exec(x);
}
export const b = (x: string) => {
  if (!/^[a-z]+$/.test(x)) throw new Error("no");
  sh(`ls ${x}`);
};
server.tool("ls", async ({ dir }) => sh(`ls ${dir}`)); !
""",
    "shell-injection.typed.py": r"""
import os, re, subprocess, sys, tempfile
class Stage(str, Enum):
    LIVE = "live"
class Job(BaseModel):
    count: int
    name: str
Service = Literal["web", "db"]
Name = str
Loop = list[Loop]
def typed(a: Stage, b: Service | None, c: Annotated[int, Field(gt=0)], d: date, e: list[int], job: Job):
    os.system(f"run {a.value} {b} {c} {d} {e[0]} {job.count}")
    os.system(f"run {job.name}") !
def texts(a: Name, b: "str", c: Annotated[str, int], d: list, e: int | str, f: Loop):
    os.system(a) !
    os.system(b) !
    os.system(c) !
    os.system(d[0]) !
    os.system(e) !
    os.system(f) !
def _require(value: str):
    if not re.fullmatch(r"\w+", value):
        raise ValueError(value)
def _only_says(value):
    if not re.fullmatch(r"\w+", value):
        return False
def tested(a, b, c, d):
    assert a in ("x", "y")
    _require(b)
    _only_says(c)
    os.system(f"run {a} {b}")
    os.system(c) !
    match d:
        case "x" | "y":
            os.system(d)
        case _:
            os.system(d) !
    os.system(re.sub(r"[^a-zA-Z0-9_.-]", "", d))
    os.system(re.sub(r"[^a-z; ]", "", d)) !
    subprocess.run(d, shell=sys.platform == "win32") !
def through_a_file(text, suffix):
    with tempfile.NamedTemporaryFile() as file:
        file.write(text)
        os.system(f"wc {file.name}")
    with tempfile.NamedTemporaryFile(suffix=suffix) as other:
        os.system(f"wc {other.name}") !
""",
    "shell-injection.typed.ts": r"""
import { exec, spawn } from "child_process";
export type * from "./types";
type Stage = "live" | "test";
enum Level { Low = "low" }
interface Job { count: number; stage?: Stage; name: string }
export function a(stage: Stage, level: Level, ids: number[], { count, name, name: stage2 }: Job, job: Job) {
  exec(`run ${stage} ${level} ${ids.join(" ")} ${count} ${job.stage}`);
  exec(`run ${name}`); !
  exec(`run ${stage2}`); !
  exec(`run ${job.name}`); !
  exec(`run ${name.replace(/[^a-z0-9]/gi, "")}`);
  exec(`run ${name.replace(/[^a-z0-9]/, "")}`); !
  spawn("npm", [name], { shell: process.platform === "win32" }); !
  switch (name) {
    case "a": exec(name); break;
    default:
    case "b": exec(name); !
  }
}
server.tool("run", { count: z.number(), name: z.string() }, async ({ count, name }) => {
  exec(`run ${count}`);
  exec(`run ${name}`); !
});
""",
    "shell-injection.typed.go": r"""
package tools
import ("fmt"; "os/exec"; "time")
type Job struct { Count int; Name string }
func A(job *Job, wait time.Duration, name string) {
    exec.Command("sh", "-c", fmt.Sprintf("run %v %s", job.Count, wait))
    exec.Command("sh", "-c", job.Name) !
    switch name {
    case "a", "b":
        exec.Command("sh", "-c", name)
    default:
        exec.Command("sh", "-c", name) !
    }
}
""",
    "shell-injection.cjs": r"""
const { exec: run } = require("child_process");
const cp = require("node:child_process");
function a(x) {
  let command = "ls";
  if (x) { command += ` ${x}`; }
  run(command); !
  cp.execSync(`ls ${x}`); !
  require("child_process").exec(x); !
}
function b(run, x) { run(x); }
module.exports = { a, b };
""",
    "shell-injection.go": r"""
package tools
import (
    "fmt"
    run "os/exec"
    "github.com/alessio/shellescape"
)
func (t *Tools) A(ctx context.Context, x, y string, n int) {
    run.Command("sh", "-c", "ls " + y) !
    line := fmt.Sprintf("ls %s", x)
    run.CommandContext(ctx, "/bin/bash", "-c", line) !
    words := []string{"-c", line}
    run.Command("sh", words...) !
    run.Command("sh", "-c", fmt.Sprintf("ls %q", x)) !
    run.Command("ls", x)
    run.Command("sh", "-c", t.script)
    run.Command("sh", "-c", fmt.Sprintf("sleep %d", n))
    run.Command("sh", "-c", "ls " + shellescape.Quote(x))
}
""",
    "tls-check-off.py": r"""
import ssl, aiohttp, httpx, jwt, requests as r
VERIFY = False
r.get(url, verify=False) !
httpx.AsyncClient(verify=VERIFY) !
s = r.Session()
s.verify = False !
s.post(url, **{"verify": False}) !
aiohttp.TCPConnector(ssl=False) !
context = ssl.create_default_context()
context.check_hostname = False !
context.verify_mode = ssl.CERT_NONE !
ssl._create_default_https_context = ssl._create_unverified_context !
ssl._create_unverified_context() !
Elasticsearch(url, verify_certs=False) !
def fetch(url, verify=True, insecure=False):
    r.get(url, verify=verify)
    if insecure:
        context.verify_mode = ssl.CERT_NONE
    if url.startswith("https"):
        r.get(url, verify=False) !
    try:
        r.get(url, verify="ca.pem")
    except r.exceptions.SSLError:
        r.get(url, verify=False) !
def by_default(url, verify=False):
    r.get(url, verify=verify) !
def serve():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_NONE
def serve_with_a_cache():
    uvicorn.run(app, ssl_cert_reqs=ssl.CERT_NONE)
    redis.Redis(ssl_cert_reqs=ssl.CERT_NONE) !
VERSION = ssl.PROTOCOL_TLS_SERVER
def listen(cert_reqs=ssl.CERT_NONE, ssl_version=VERSION):
    return wrap(cert_reqs=cert_reqs, ssl_version=ssl_version)
def run(cert_reqs=ssl.CERT_NONE):
    uvicorn.run(app, ssl_cert_reqs=cert_reqs)
def connect(cert_reqs=ssl.CERT_NONE): !
    return wrap(cert_reqs=cert_reqs) !
jwt.decode(text, verify=False)
self.check_hostname = False
# r.get(url, verify=False)
""",
    "tls-check-off.jsx": r"""
new https.Agent({ rejectUnauthorized: false }); !
const pool = { ssl: { "rejectUnauthorized": false } }; !
process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0"; !
process.env["NODE_TLS_REJECT_UNAUTHORIZED"] = 0; !
const fine = { rejectUnauthorized: true, verify: false };
const view = <a title="rejectUnauthorized: false" />;
""",
    "tls-check-off.go": r"""
package tools
func A(insecure bool) {
    c := &tls.Config{InsecureSkipVerify: true} !
    c.InsecureSkipVerify = true !
    c = &tls.Config{InsecureSkipVerify: insecure}
    if insecure { c.InsecureSkipVerify = true }
    switch mode {
    case "skip-verify": c.InsecureSkipVerify = true
    default: c.InsecureSkipVerify = true !
    }
}
""",
    "cleartext-url.py": r"""
import os, httpx, requests
from urllib.request import urlopen
HOST = "billing.acme.com"
ROOT = "http://acme.com/v1" !
NAMESPACE = "http://www.w3.org/2001/XMLSchema"
API_URL = os.environ.get("API_URL", "http://acme.com") !
def get(order, host, session):
    requests.get(f"{ROOT}/orders/{order}")
    requests.post(url="http://acme.com/%s" % order) !
    requests.request("GET", f"http://{HOST}/a") !
    urlopen("HTTP://10.1.2.3:8080/{}".format(order)) !
    session.get("http://acme.com/" + order) !
    httpx.Client(base_url="http://acme.com") !
    requests.get("http://localhost.acme.com") !
    requests.get("https://acme.com/?ns=" + NAMESPACE, headers={"Referer": "http://acme.com"})
    requests.get("http://localhost:8000"), requests.get("http://127.0.0.1/"), requests.get("http://[::1]/")
    requests.get(f"http://{host}/a")
    scheme = "https" if use_tls else "http"
    requests.get(f"{scheme}://acme.com")
    table.get(NAMESPACE)
    session.mount("http://", adapter)
    raise ValueError("see http://acme.com/help")
""",
    "cleartext-url.tsx": r"""
import axios from "axios";
const base = process.env.BASE ?? "http://acme.com"; !
fetch(`${base}/a`);
axios.create({ baseURL: "http://acme.com" }); !
axios({ url: "http://acme.com" }); !
new WebSocket("ws://acme.com/feed"); !
fetch(new URL("/a", "http://acme.com")); !
new URL(path, "http://parse.only");
const view = <svg xmlns="http://www.w3.org/2000/svg" />;
""",
    "cleartext-url.go": r"""
package tools
import ("fmt"; "net/http")
const root = "http://acme.com" !
func A(id string) {
    http.Get(root + "/a")
    address := fmt.Sprintf("http://acme.com/%s", id) !
    http.NewRequestWithContext(ctx, "GET", address, nil)
    http.Get(`https://acme.com`)
}
""",
    "secret-logged.py": r"""
import logging, os
log = logging.getLogger(__name__)
def a(password, api_key, token, settings, max_tokens, file):
    print(password) !
    click.echo(password) !
    print(settings.reset_password)
    log.info("key %s", api_key) !
    logging.debug(f"key {settings.client_secret}") !
    log.error("key " + str(settings["access_token"])) !
    print(os.environ["STRIPE_TOKEN"]) !
    print(dict(os.environ)) !
    key = os.getenv("OPENAI_API_KEY")
    self.logger.warning("using {}".format(key)) !
    headers = {"Authorization": f"Bearer {key}"}
    log.debug("sending %s", headers) !
    log.info("login", extra={"p": password}) !
    print("wrong password", token, max_tokens, os.environ["HOME"], os.environ.get("PWD"))
    print(len(password), bool(api_key), api_key[-4:], mask(api_key), api_key is None, "set" if api_key else "unset")
    print(settings.has_password, settings.api_key_id)
    reply = post(headers=headers)
    print(reply, reply.status)
    print(password, file=file)
def in_branches(reply, password):
    if reply.ok:
        shown = {"p": password}
    else:
        print(shown)
def b(token):
    get(headers={"Authorization": f"Bearer {token}"})
    print(token) !
""",
    "secret-logged.js": r"""
function a(user, apiKey) {
  console.log(`key ${apiKey}`); !
  logger.info({ apiKey }, "start"); !
  console.error(JSON.stringify({ p: user.password })); !
  console.log(process.env.GITHUB_TOKEN); !
  console.log(process.env); !
  console.log(!!apiKey, apiKey.length, { password: "***" }, process.env.PORT, Math.log(apiKey));
}
""",
    "secret-logged.go": r"""
package tools
import ("fmt"; "log"; "log/slog"; "os")
func A(c Config, password string) {
    log.Printf("key %s", c.APIKey) !
    slog.Info("login", slog.String("p", password)) !
    fmt.Fprintln(os.Stderr, os.Getenv("DB_PASSWORD")) !
    fmt.Fprintln(w, password)
    log.Println("password set:", password != "")
}
""",
    "credential-in-source.py": r"""
API_KEY = "<KEY>" !
token: str = "<HEX>" !
connect(user="app", password="<WORD>") !
settings = {"client_secret": "<KEY>"} !
key = os.getenv("API_KEY", "<KEY>") !
os.environ["DB_PASSWORD"] = "<WORD>" !
headers = {"Authorization": "Bearer <KEY>"} !
get(url, auth=("app", "<WORD>")) !
smtp.login("app", "<WORD>") !
engine = create_engine("postgresql://app:<WORD>@db.acme.com/a") !
K = "<KEY>" !
Client(api_key=K)
def a(password="<WORD>"): ... !
if password == "<WORD>": ... !
API_KEY = os.environ["API_KEY"]
API_KEY = "your-api-key-here"
PASSWORD = "password"
password = ""
DB_PASSWORD = "DB_PASSWORD"
API_KEY_HEADER = "X-Api-Key"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
labels = {"password": "Enter your password"}
digest = "<HEX>"
secret = "projects/123/secrets/billing/versions/1"
DB_SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:live/db-AbC123"
TLS_SECRET = "ingress-tls-v2"
USDC_TOKEN = "0x<HEX>"
next_page_token = "<KEY>"
routes = {"forgot_password": "account:recover", "password": "auth/login"}
form = {"password": "Wachtwoord", "old_password": "required|min:8", "new_password": "#password"}
columns = dict(password="varchar(255)", secret="base64", authorization="oauth2")
PASSWORD = r"^(?=.*[A-Z])(?=.*\d).+$"
connect("amqp://guest1:guest1@localhost/")
connect("amqp://guest1:guest1@queue.acme.com/") !
get(f"https://acme.com/?q={city}&key=<HEX>") !
engine = create_engine(f"postgresql://app:{password}@db/a"), create_engine("postgresql://user:password@db/a")
""",
    "credential-in-source.tsx": r"""
const apiKey = process.env.API_KEY || "<KEY>"; !
class A { private secret = `<KEY>`; } !
headers.set("X-Api-Key", "<HEX>"); !
const view = <Map accessToken="<KEY>" />; !
const field = <input type="password" autoComplete="current-password" />;
fetch(url, { credentials: "same-origin" });
""",
    "credential-in-source.go": r"""
package tools
const apiKey = "<KEY>" !
var c = Config{Password: "<WORD>"} !
func A() {
    secret := []byte("<KEY>") !
    request.SetBasicAuth("app", "<WORD>") !
    request.Header.Set("Authorization", "Bearer " + "<KEY>") !
    request.Header.Set("Authorization", "Bearer " + token)
}
""",
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_each_fault_is_found_at_its_line_and_nothing_else_is(tmp_path, name, encoding, newline):
    lines = CASES[name].split("\n")
    text = "\n".join(line.removesuffix(" !") for line in lines)
    for mark, secret in SECRETS.items():
        text = text.replace(mark, secret)
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)

    hunt = check_code(tmp_path / name)

    assert hunt.undecided == ()
    found = {(each.rule, each.location.line, lines[each.location.line - 1]) for each in hunt.findings}
    marked = {(name.split(".")[0], number, line) for number, line in enumerate(lines, 1) if line.endswith(" !")}
    assert {"missed": sorted(marked - found), "false": sorted(found - marked)} == {"missed": [], "false": []}
    assert not any(secret in f"{hunt} {hunt.sarif}" for secret in SECRETS.values())


@pytest.mark.parametrize(
    "parts",
    [
        ("AKIA", made_up(16, string.ascii_uppercase)),
        ("ghp_", made_up(36)),
        ("sk-", "ant-", made_up(60)),
        ("sk_", "live_", made_up(24)),
        ("xoxb", "-1234567-", made_up(24)),
        ("-----BEGIN RSA ", "PRIVATE KEY-----\\n", made_up(64)),
    ],
    ids=lambda parts: parts[0],
)
def test_a_credential_of_a_known_form_is_found_even_in_a_comment_that_asks_to_be_ignored(tmp_path, parts):
    (tmp_path / "a.py").write_text(
        f"# é\n# {''.join(parts)}  # nosec # noqa\nprefix = '{parts[0]}'\n", encoding="utf-8"
    )

    hunt = check_code(tmp_path)

    assert [(each.rule, each.location.line) for each in hunt.findings] == [("credential-in-source", 2)]
    assert parts[-1] not in repr(hunt)


def test_a_file_too_tangled_to_follow_in_proportion_to_its_size_is_undecided(tmp_path):
    step = "    if a:\n        c = c + 'x'\n    os.system(c)\n"
    for steps, passed in ((50, True), (400, False)):
        (tmp_path / "a.py").write_text("import os\ndef f(a):\n    c = ''\n" + step * steps)
        assert (hunt := check_code(tmp_path)).passed is passed
    assert "gives `c` too many values" in hunt.undecided[0].message


def test_an_address_that_one_method_stores_is_followed_within_its_class_alone(tmp_path):
    stores = 'class A:\n    def __init__(self):\n        self.at = "http://acme.com"\n'
    for between, lines in (("", [3]), ("class B:\n", [])):
        (tmp_path / "a.py").write_text(f"{stores}{between}    def ask(self):\n        requests.get(self.at)\n")
        assert [finding.location.line for finding in check_code(tmp_path).findings] == lines


STEPS = ["{0} = {1}", "{0} = f'a {{{1}}}'", "{0} += {1}", "{0} = 'a %s' % {1}", "{0} = 'a'", "{0} = str(len({1}))"]


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from("abx"), st.sampled_from("abx")), max_size=8))
def test_an_argument_is_said_to_reach_the_shell_exactly_when_running_the_code_shows_it(tmp_path_factory, steps):
    body = ["a = b = 'ls'", *(step.format(*names) for step, *names in steps)]
    variables = {"x": "MARK"}
    exec("\n".join(body), variables)
    file = tmp_path_factory.getbasetemp() / "steps.py"
    file.write_text("import os\ndef tool(x):\n    " + "\n    ".join([*body, "os.system(a)"]))

    assert bool(check_code(file).findings) == ("MARK" in variables["a"])
