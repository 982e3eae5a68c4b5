package giteaserver

const tokenKeyFile = "token-key"

// config is app.ini, given the folder, the host, the port and the settings of SSH. It turns off whatever
// would leave the machine or slow the start. CI runs as root.
const config = `
RUN_MODE = prod
WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true

[server]
HTTP_ADDR = %[2]s
HTTP_PORT = %[3]s
DOMAIN = %[2]s
ROOT_URL = http://%[2]s:%[3]s/
OFFLINE_MODE = true
%[4]s

[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000

[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1

[service]
DISABLE_REGISTRATION = true

[repository.signing]
SIGNING_KEY = none

[git.config]
core.fsync = none

[webhook]
ALLOWED_HOST_LIST = loopback

[migrations]
ALLOWED_DOMAINS = localhost

[queue]
TYPE = channel

[indexer]
ISSUE_INDEXER_TYPE = db

[oauth2]
JWT_SIGNING_PRIVATE_KEY_FILE = %[1]s/` + tokenKeyFile + `

[openid]
ENABLE_OPENID_SIGNIN = false

[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false

[cron]
ENABLED = false

[cron.update_checker]
ENABLED = false

[mailer]
ENABLED = false

[mirror]
ENABLED = false

[actions]
ENABLED = false

[packages]
ENABLED = false

[i18n]
LANGS = en-US
NAMES = English

[log]
LEVEL = Warn
`

// sshConfig turns on the built-in SSH server, given the host, the port and the host key's file.
const sshConfig = `START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = %[1]s
SSH_LISTEN_HOST = %[1]s
SSH_PORT = %[2]s
SSH_LISTEN_PORT = %[2]s
SSH_SERVER_HOST_KEYS = %[3]s`
