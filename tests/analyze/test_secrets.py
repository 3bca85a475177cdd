import ast

import pytest

from jodpy.source.secrets import find_secrets, looks_secret, masked, secrets_in_file

IN_CODE = [
    'DB_PASSWORD = "hunter2"',
    "apiKey: str = 'hunter2'",
    'connect(user="etl", passwd="hunter2")',
    'CONFIG = {"client_secret": "hunter2"}',
    'os.environ["PGPASSWORD"] = "hunter2"',
    'os.getenv("DB_PASSWORD", "hunter2")',
    'URL = "postgresql://etl:hunter2@db/sales"',
    'URL = "mysql://etl:a@hunter2@db/sales"',
    'URL = "https://blob.example/f.zip?sv=1&sig=hunter2%2Fx"',
    'DSN = "Server=db;Pwd=hunter2;Database=x"',
    'DSN = "Server=db;Pwd={a;hunter2};Database=x"',
    "dsn = \"host=db password='hunter2'\"",
    'token = "hunter2hunter2"',
    "f()  # password=hunter2",
    "f()  # old password: hunter2",
    "# the password was hunter2 until May",
    'INI = """\n[db]\npassword = hunter2\n"""',
    'get(url, auth=("bob", "hunter2"))',
    'ftp.login(user, "hunter2")',
    'x = "ghp_' + "hunter2" * 6 + '"',
    "run(['bcp', 't', 'in', 'f', '-U', 'ann', '-P', 'hunter2'])",
    "run([\n    'sqlcmd',\n    '-P',\n    'a hunter2',\n])",
    "run('bcp t in f -Uann -Phunter2')",
    "run('mysql -uann -phunter2 db')",
    "run(['mysqldump', '-P', '3306', '-phunter2'])",
    "run(['tool', '--db-password', 'hunter2'])",
    "run('sshpass -p hunter2 ssh host')",
    "run('curl -u ann:hunter2 https://example.org')",
    "run('sqlplus -s ann/hunter2')",
    "connect('ann/hunter2@orcl')",
    "connect('ann/hunter2@10.0.0.1:1521/orcl')",
]
IN_TEXT = [
    "create user etl identified by 'hunter2'",
    "db:\n  user: etl\n  password: hunter2  # ask first\n",
    "DB_PASSWORD=hunter2\r\n",
    "[db]\npassword = hunter2\n",
    "[db]\nport = 1\npassword = !one, two hunter2\n",
    "[db]\n; password = a(b hunter2\n",
    "spring.datasource.password = hunter2\n",
    "<server><password>hunter2</password></server>",
    "machine ftp.example.org login ann password hunter2",
    "db.example.org:5432:sales:etl:hunter2\n",
    "mysql -u ann -p'hunter2' db",
]


@pytest.mark.parametrize(("text", "python"), [(text, text in IN_CODE) for text in IN_CODE + IN_TEXT])
def test_credentials_are_found_and_masked(text, python):
    (secret,) = find_secrets(text, python)
    assert "hunter2" in text[secret.start : secret.end]
    assert "hunter2" not in secret.label + masked(text, python) + masked(text)
    assert secret.line == text.count("\n", 0, text.index("hunter2")) + 1
    if python:
        ast.parse(masked(text, python))


@pytest.mark.parametrize(
    "text",
    [
        "connect(password=password, secret=args.secret)",
        "password = given",
        "def f(password: str, token: Token = None): ...",
        'password = os.environ["DB_PASSWORD"]',
        'password = ""',
        'url = f"postgresql://etl:{password}@db"',
        'PASSWORD_COLUMN = "pw_hash"',
        'token = "NEWLINE"',
        'key = "customer_id"',
        'KINDS = {"secret": "credentials"}',
        'password = getpass("Password: ")',
        'URL = "https://example.com:8080/a@b"',
        'FIELDS = {"password": "password"}',
        "run(['bcp', '-P', password])",
        "run(['mysql', '-P', '3306', '-p', 'sales'])",
        "run(f'mysql -p{password}')",
        "parser.add_argument('--password', help='for the server')",
        "# give --password to log in",
        "# connect(password=given)",
        "x = total/weights@prices",
        r"PATTERN = 'sqlplus \w/([^@]+)@'",
    ],
)
def test_other_code_is_left_alone(text):
    assert masked(text, python=True) == text


@pytest.mark.parametrize(
    "text",
    [
        "password: ${DB_PASSWORD}",
        "password:\n  file: a.txt",
        "uses: actions/checkout@v4",
        "The password is never stored.",
        'password = os.environ["PW"]',
        "mysql -p sales",
        "privateKey: ~/.ssh/id_ed25519",
        "const DATA_API_KEY = '.data-api'",
        '<a accesskey="t">',
        "password = choose_a_password",
        '"language/sr@latin/)"',
    ],
)
def test_other_text_is_left_alone(text):
    assert masked(text) == text


def test_a_masked_key_keeps_its_lines_and_still_parses():
    body = '    "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\\n"\n' * 3
    text = f'KEY = (\n    "-----BEGIN PRIVATE KEY-----\\n"\n{body}    "-----END PRIVATE KEY-----"\n)\n'
    assert "MIIE" not in masked(text)
    assert masked(text).count("\n") == text.count("\n")
    ast.parse(masked(text))


def test_live_values():
    loop = {"db": [{"password": "hunter2"}]}
    loop["self"] = loop
    assert looks_secret("config", loop)
    assert looks_secret("url", b"ftp://a:hunter2@host")
    assert not looks_secret("password", None)
    assert not looks_secret("rows", [{"name": "Ann"}])


@pytest.mark.parametrize(
    ("name", "data", "count"),
    [
        ("font.woff", b"wOFF\0\x9c ab/\xe1x9@Q\xf3 pwd=\x88\x91z", 0),
        ("app.db", b"SQLite\0\x02postgresql://etl:hunter2@db/sales\0", 1),
        ("db.ini", "password = hunter2\n".encode("utf-16"), 1),
        ("uri.js", b"parts.password = t[0] ? decode(t) : null;", 0),
        ("login.js", b"const password = 'hunter2';", 1),
    ],
)
def test_a_file_is_searched_as_what_it_is(name, data, count):
    assert len(secrets_in_file(name, data)) == count
