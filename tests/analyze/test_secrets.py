import ast

import pytest

from jodpy.source.secrets import find_secrets, looks_secret, masked


@pytest.mark.parametrize(
    "text",
    [
        'DB_PASSWORD = "hunter2"',
        "apiKey: str = 'hunter2'",
        'connect(user="etl", passwd="hunter2")',
        'CONFIG = {"client_secret": "hunter2"}',
        'os.environ["PGPASSWORD"] = "hunter2"',
        'os.getenv("DB_PASSWORD", "hunter2")',
        'URL = "postgresql://etl:hunter2@db/sales"',
        'URL = "mysql://etl:a@hunter2@db/sales"',
        'DSN = "Server=db;Pwd=hunter2;Database=x"',
        "dsn = \"host=db password='hunter2'\"",
        'token = "hunter2hunter2"',
        "create user etl identified by 'hunter2'",
        "db:\n  user: etl\n  password: hunter2  # ask first\n",
        "DB_PASSWORD=hunter2\r\n",
        "f()  # password=hunter2",
        'get(url, auth=("bob", "hunter2"))',
        'ftp.login(user, "hunter2")',
        'x = "ghp_' + "hunter2" * 6 + '"',
    ],
)
def test_credentials_are_found_and_masked(text):
    (secret,) = find_secrets(text)
    assert "hunter2" in text[secret.start : secret.end]
    assert "hunter2" not in secret.label + masked(text)
    assert secret.line == text.count("\n", 0, text.index("hunter2")) + 1


@pytest.mark.parametrize(
    "text",
    [
        "connect(password=password, secret=args.secret)",
        "def f(password: str, token: Token = None): ...",
        'password = os.environ["DB_PASSWORD"]',
        'password = ""',
        'url = f"postgresql://etl:{password}@db"',
        "password: ${DB_PASSWORD}",
        'PASSWORD_COLUMN = "pw_hash"',
        'token = "NEWLINE"',
        'key = "customer_id"',
        'KINDS = {"secret": "credentials"}',
        'password = getpass("Password: ")',
        'URL = "https://example.com:8080/a@b"',
        'FIELDS = {"password": "password"}',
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
