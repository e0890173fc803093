import json

from doggedly.core.sensitive_paths import is_secret
from doggedly.retrieval.redaction import redact, stand_in


def test_which_files_are_secret():
    secret = (
        ".env a/.env.local prod.env id_rsa a/b.pem config/secrets.yaml .aws/config .npmrc credentials.json"
        " .env_local secrets.txt .SSH/config kubeconfig client_secret_1.json .docker/config.json"
    )
    plain = ".env.example id_rsa.pub secrets.py src/credentials.ts environment.yml keys.json docs/secrets.md"
    assert [path for path in secret.split() + plain.split() if is_secret(path)] == secret.split()


def test_values_are_redacted_but_plain_settings_are_not():
    files = {".env": b"export TOKEN='dummyvalue'\nURL=pg://a:dummy@db/x # main\nHOST=localhost\nPORT=5432\n"}
    assert redact("dummyvalue pg://a:dummy@db/x localhost 5432", files) == "[hidden] [hidden] localhost 5432"


def test_a_stand_in_still_loads():
    data = json.dumps({"password": "abc", "client_id": "dummy-0123", "port": 1}, indent=1).encode()
    assert json.loads(stand_in(data)) == {"password": "[hidden]", "client_id": "[hidden]", "port": 1}
    assert b"dummy" not in stand_in(b'{"a": "b", "password": "dummy", "token": "dummy-0123"}')
