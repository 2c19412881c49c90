# What the code checks look for. Each list holds regular expressions, of which one must match the whole of:
#   a callee, with imports and aliases resolved: `requests.Session().get`, `child_process.exec`, `os/exec.Command`
#   a name, in lower snake case: `apiKey` and `X-Api-Key` are `api_key` and `x_api_key`

rules:
  credential-in-source:
    severity: critical
    cure: Read it from the environment or a secret store, and replace the exposed one.
  shell-injection:
    severity: critical
    cure: Run the program with a list of arguments and no shell, or quote each value for the shell.
  tls-check-off:
    severity: high
    cure: Leave the check on; for a private authority, pass its certificate.
  secret-logged:
    severity: high
    cure: Leave it out, or log only whether it is set.
  cleartext-url:
    severity: medium
    cure: Use the encrypted scheme, such as https.

# Credentials that are known by their form, wherever they stand. A form that opens with fixed text is found fastest.
formats:
  an AWS access key: ['(?:AKIA|ASIA)[A-Z2-7]{16}\b']
  a GitHub token: ['gh[pousr]_[A-Za-z0-9]{36,}', 'github_pat_\w{60,}']
  a GitLab token: ['glpat-[\w-]{20,}']
  a Google key: ['AIza[\w-]{35}', 'GOCSPX-[\w-]{28}']
  a Hugging Face token: ['hf_[A-Za-z]{34}\b']
  a model provider's key: ['sk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}', 'sk-[A-Za-z0-9]{32,}', 'gsk_[A-Za-z0-9]{48,}']
  a package registry's token: ['npm_[A-Za-z0-9]{36}\b', 'pypi-AgE[\w-]{50,}']
  a private key: ['-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\\[rn]|[\s"''`+,]){1,200}[A-Za-z0-9+/]{40,}']
  a SendGrid key: ['SG\.[\w-]{22}\.[\w-]{43}']
  a Slack token: ['xox[abprs]-\d{6,}-[A-Za-z0-9-]{16,}', 'hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/\w{24}']
  a Stripe key: ['sk_live_[A-Za-z0-9]{20,}', 'rk_live_[A-Za-z0-9]{20,}', 'whsec_[A-Za-z0-9]{32,}']

lists:
  # ---- Secrets
  password_names:
    - '(.*_)?(password|passwd|passphrase|pgpassword)'
    - '(.*_)?(db|database|smtp|mail|email|ftp|admin|user|redis|mysql|pg|auth|proxy)_(pass|pwd|pw)'
  key_names:
    - '(.*_)?(secret|apikey|authorization|secret_key_base)'
    - '(.*_)?(api|secret|private|access|signing|encryption|master|auth|license|licence|subscription|account)_key'
    - '(.*_)?(access|refresh|auth|api|bearer|session|bot|oauth|private|secret|admin|service|github|gitlab|gh|slack|hf)_token'
  # A secret only where more says so: there are also tokens of a parser, and keys of a table.
  doubtful_names: ['(.*_)?(token|pass|pwd|credentials?|jwt)', '(.*_)?(openai|anthropic|stripe|sendgrid|mailgun|twilio|gemini|groq|tavily|serper|serpapi|aws|app|client|service)_key']
  # Names that speak about a secret, and hold none.
  about_names:
    - '(.*_)?(is|has|have|use|uses|need|needs|require|requires|show|hide|ask|prompt|no|missing|invalid|err|error|bad|wrong)_.*'
    - '(.*_)?(masked|redacted|hashed|encrypted|public|publishable|fake|dummy|example|sample|mock|label|msg|env|header)_.*'
    - '(.*_)?((reset|forgot|change|update|generate|remember)_password|(page|next|continuation|sync)_token)'
  placeholders:
    - '(?i).*(example|sample|dummy|fake|placeholder|change.?(me|this|it)|replace|your|redacted|insert|todo|abc123|not.?(set|used|needed|real)).*'
    - '(?i).*(xxxx|\*\*\*|\.\.\.|…|0000000|<.*>|\{.*\}|%[sv(]|\$\(|_here|-here).*'
    - '\$[A-Z_]+'
  # What else stands beside such a name: where a secret is kept, or a field's label, type, rule or encoding.
  not_secrets:
    - '\w+://.*|[.~]?/\w+[/.].*|(arn:aws|projects/).*|[a-z]+([-_/][a-z]+)*[-_/]v\d+|[a-z]+(/[a-z]+)+|0x[0-9a-fA-F]{40}'
    - '[A-Z][a-z]+:?|#[a-z]+([-_][a-z]+)*|(required|optional|nullable|hidden)\b.*|\^.*\$|[A-Za-z]+(\(\d*\)|\[.*\])'
    - '(?i)base(32|64)|sha-?\d+|oauth2|argon2\w*|bcrypt|[hre]s(256|384|512)'
  # Calls that take a user's name and then a password.
  logins: ['.*\b(HTTP(Basic|Digest|Proxy)Auth|BasicAuth|DigestAuth|SetBasicAuth|basic_auth|UserPassword|login)']
  # Calls whose first argument is a signing key or a token, or whose second is.
  key_first: ['stripe(\.Stripe(Client)?)?', '.*\.(WebClient|TeleBot|Fernet)', 'hmac\.new', 'github\.Github']
  key_second: ['jwt\.(encode|decode)', 'jsonwebtoken\.(sign|verify)', 'crypto\.createHmac']
  # Calls that read a named value, perhaps with a default; and those that set one.
  getters: ['(.*\.)?(get|Get|getenv|Getenv|LookupEnv|get_env|getEnv|env|pop)']
  setters: ['.*\.(set|Set|Add|append|setdefault|putenv|Setenv|setHeader|setRequestHeader|add_header|putheader)']
  environments: ['os\.environ', 'process\.env', 'os\.(Environ|environ\.(copy|items))\(\)']

  # ---- Logs
  logs:
    - 'print|pprint\.pp(rint)?|rich\.print|(click|typer)\.s?echo|warnings\.warn|(sys|process)\.std(out|err)\.write|fmt\.Print(f|ln)?|println'
    - '(?i)(.*[._/])?(console|[gks]?log|\w*logger|logging|logrus|loguru|structlog|winston|pino|zap|zerolog)(\(\))?(\..*)?\.(log|debug|info|warn|warning|error|exception|critical|fatal|panic|trace|print|dir|table|msg)(f|ln|w|context)?'
  stream_logs: ['fmt\.Fprint(f|ln)?']
  # Calls whose result shows their arguments, and methods whose result shows their object.
  showing:
    - 'str|repr|dict|list|String|string|json\.(dumps|Marshal)|JSON\.stringify|util\.(format|inspect)|pprint\.pformat'
    - 'fmt\.(Sprint(f|ln)?|Errorf)|strings\.(Join|TrimSpace)|(.*/)?(slog|zap)\.(String|Any)'
    - '.*\.(format|join|concat|strip|trim|encode|decode|toString|get_secret_value|WithFields?|With|Str|bind)'

  # ---- The network
  requests:
    - '(requests|httpx|aiohttp|urllib3|urllib\.request|httplib2|websockets?|niquests|curl_cffi|xmlrpc\.client)\..*'
    - '((globalThis|window)\.)?fetch|(axios|got|ky|node-fetch|cross-fetch|undici|superagent|needle|request|ws)(\..*)?'
    - 'WebSocket|EventSource|https?\.(get|request)|net/http\..*(Get|Head|Post|PostForm|NewRequest(WithContext)?)'
    - '(?i).*(client|session|http|api|websocket|dialer)(\(\))?\.(get|head|put|patch|delete|request|stream|fetch|dial)'
    - '.*\.([pP]ost|PostForm|urlopen|ws_connect)'
  address_names:
    - '(.*_)?(base_?ur[li]|api_base|api_root|api_host|endpoint|webhook|prefix_url)'
    - '(.*_)?(api|endpoint|webhook|service|server|token|auth|login|backend|gateway|upload)_ur[li]'
  # Hosts that are this machine, or its own private network, where no certificate can be had.
  local_hosts:
    - '[^.]*|.*\.localhost|127\..*|0\.0\.0\.0|169\.254\..*|100\.100\.100\.200'
    - '(metadata\.google|.*\.docker|.*\.containers)\.internal|.*\.svc(\.cluster\.local)?'
  # Calls whose result is an address that starts as their first argument does.
  addresses: ['URL|Request|.*\.(URL|urljoin|Parse|JoinPath|Sprintf)|str|string|String|\[\]byte|Buffer\.from|.*\.SecretStr']

  # Settings that turn the check off wherever they stand, written `name=value`.
  tls_off:
    - '(verify_ssl|ssl_verify|verify_certs|tls_verify|verify_tls|validate_certs?|check_hostname|ssl_check_hostname)=false'
    - '(reject_unauthorized|strict_ssl)=(false|0)|node_tls_reject_unauthorized=0|pythonhttpsverify=0'
    - '(insecure_skip_verify|tls_allow_invalid_(certificates|hostnames)|tls_insecure|ignore_https_?errors)=true'
    - 'disable_ssl_certificate_validation=true|(verify_mode|(ssl_)?cert_reqs)=(.*\.)?cert_none|ssl_cert_reqs=none'
    - 'create_default_https_context=.*_create_unverified_context'
  # Those that do so only on a client of the network.
  tls_off_in_client: ['(verify|ssl)=(false|0)']
  tls_clients: ['(?i).*(client|session|connector|transport)(\(\))?', 'boto3\..*']
  tls_off_calls: ['ssl\._create_unverified_context']
  # The condition of a branch that is taken only when the program's user asks for it.
  tls_options: ['(?is).*(verif|secure|cert|ssl|tls|unauthorized|hostname|fingerprint|self.?signed).*']

  # ---- Shells
  shells:
    - 'os\.(system|popen)|subprocess\.get(status)?output|asyncio\.(subprocess\.)?create_subprocess_shell'
    - 'child_process\.exec(Sync)?|shelljs\.exec|paramiko\..*\.exec_command'
  # These use a shell when `shell` is set, or when the program that they run is one.
  processes:
    - 'subprocess\.(run|call|check_call|check_output|Popen)|asyncio\.(subprocess\.)?create_subprocess_exec|os\.exec[lv]p?e?'
    - 'child_process\.(spawn|execFile)(Sync)?|execa(\.execa\w*)?|cross-spawn(\.sync)?|Bun\.spawn(Sync)?'
    - 'os/exec\.Command(Context)?|syscall\.Exec|os\.StartProcess'
  shell_programs: ['(?i)(.*[/\\])?((ba|z|da|k|a)?sh|fish|cmd|powershell|pwsh)(\.exe)?']
  shell_flags: ['(?i)-[a-z]{0,4}c|/[ck]|-command']
  quoting:
    - '(shlex|pipes)\.(quote|join)|shell-quote(\.quote)?|shell-escape|shescape\..*|.*/(shellescape|shellquote|go-shellquote)\..*'
    - '(?i)(.*\.)?_?(sh(ell)?_?(quote|escape)\w*|(quote|escape)_?(for_?)?(sh|shell|arg)\w*)'
  # Calls whose result can hold nothing that a shell acts on.
  harmless:
    - 'int|float|bool|len|round|Number|Boolean|parseInt|parseFloat|Math\..*|strconv\.(Itoa|Atoi|Format\w+|Parse\w+)'
    - 'uuid\.UUID|ipaddress\.\w+|net\.ParseIP|hashlib\..*|urllib\.parse\.quote(_plus)?|base64\.\w*encode|shutil\.which'
    - '.*\.(hexdigest|hex|isoformat|toFixed|toISOString|EncodeToString)'
  harmless_types:
    - 'int|float|bool|None|(decimal\.)?Decimal|(uuid\.)?UUID|(datetime\.)?(date|datetime|timedelta)|(ipaddress\.)?IPv[46]Address'
    - '(Positive|NonNegative|Strict)(Int|Float)|number|bigint|boolean|null|undefined|u?int\d*|float\d+|time\.Duration|net\.IP'
