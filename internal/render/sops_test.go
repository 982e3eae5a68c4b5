package render

import (
	"encoding/base64"
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/text/texttest"
)

const (
	password    = "correct-horse-battery"
	loginSecret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  password: " + password + "\n"
	onlyData    = "--encrypted-regex=^(data|stringData)$"
)

func withKey(key sopstest.AgeKey) Request {
	return Request{Decryption: &Decryption{Keys: map[string][]byte{"identity.agekey": []byte(key.Identity)}}}
}

func decoded(t *testing.T, object Object, key string) string {
	t.Helper()
	plain, err := base64.StdEncoding.DecodeString(valueAt(t, object, "data/"+key).(string))
	must(t, err)
	return string(plain)
}

func wantSecret(t *testing.T, result *Result, values ...string) {
	t.Helper()
	for _, value := range values {
		wantEqual(t, result.Secrets.Text("got "+value+" here"), "got "+redact.Mask+" here")
	}
}

func wantNoLeak(t *testing.T, err error, values ...string) {
	t.Helper()
	for _, value := range values {
		if strings.Contains(err.Error(), value) {
			t.Errorf("the error shows %q:\n%v", value, err)
		}
	}
}

func TestDecryptedRenderEqualsBuildOfDecryptedFiles(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	files := withBase(tree{
		"app/kustomization.yaml": "resources: [../secrets]\nnamespace: prod\nnamePrefix: p-\n",
		"secrets/kustomization.yaml": `
resources: [../base, objects.yaml]
patches: [{path: patch.yaml}]
secretGenerator:
- name: generated
  envs: [vars.env]
  files: [conf.yaml, conf.json, conf.ini, renamed=blob.bin, plain.txt]
`,
		"secrets/plain.txt": "not encrypted\r\n",
	})
	plain := maps.Clone(files)
	for name, fixture := range map[string][]string{
		"objects.yaml": {loginSecret + "---\n" + configMap("any-kind", "from-a-configmap"), onlyData},
		"patch.yaml":   {strings.Replace(proxyPatch, "--fast", "from-a-patch", 1)},
		"vars.env":     {"# note\nTOKEN=from-an-env-file\n"},
		"conf.yaml":    {"# note\nlist: [1, true]\nnested: {key: from-yaml}\n"},
		"conf.json":    {`{"z": 1.5, "a": {"key": "from-json"}}`},
		"conf.ini":     {"[db]\nkey = from-ini\n"},
		"blob.bin":     {"\x00\xFFfrom-binary\r\n"},
	} {
		files["secrets/"+name] = key.Encrypt(t, name, fixture[0], fixture[1:]...)
		plain["secrets/"+name] = key.Decrypt(t, name, files["secrets/"+name])
	}
	req := withKey(key)
	req.Path = "app"
	result := mustRender(t, files, req)
	want := realBuild(t, plain, "app")
	wantEqual(t, asYAML(t, result), want)
	wantSecret(t, result, password, "from-a-configmap", "from-a-patch", "from-an-env-file", "from-yaml", "from-json", "from-ini")

	t.Run("checked out with CRLF", func(t *testing.T) {
		for name, content := range files {
			if name != "secrets/plain.txt" {
				files[name] = "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n")
			}
		}
		wantEqual(t, asYAML(t, mustRender(t, files, req)), want)
	})
}

func TestSecretValuesThatAreSOPSDocuments(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	document := key.Encrypt(t, "conf.yaml", "key: "+password+"\n")
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	object := mustRender(t, tree{"s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n" +
		"  same.yaml: " + encode(document) + "\n  other.json: " + encode(document) + "\n  other.env: " + encode(document) +
		"\n  raw: " + encode(key.Encrypt(t, "raw", "just text")) + "\n  plain: " + encode("ENC[ no") + "\n",
	}, withKey(key)).Objects[0]
	wantEqual(t, decoded(t, object, "same.yaml"), "key: "+password+"\n")
	wantEqual(t, decoded(t, object, "other.json"), key.Decrypt(t, "conf.yaml", document, "--output-type=json"))
	wantEqual(t, decoded(t, object, "other.env"), "key="+password+"\n")
	wantEqual(t, decoded(t, object, "raw"), "just text")
	wantEqual(t, decoded(t, object, "plain"), "ENC[ no")
}

func TestDecryptionCanBeDisabledPerObject(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	const off = "annotations: {kustomize.toolkit.fluxcd.io/decrypt: Disabled}"
	files := tree{
		"kustomization.yaml": "resources: [s.yaml]\nsecretGenerator: [{name: z, files: [blob], options: {" + off + "}}]\n",
		"s.yaml":             key.Encrypt(t, "s.yaml", strings.Replace(loginSecret, "metadata:\n", "metadata:\n  "+off+"\n", 1), onlyData),
		"blob":               key.Encrypt(t, "blob", password),
	}
	for _, req := range []Request{{}, withKey(key)} {
		objects := mustRender(t, files, req).Objects
		wantEqual(t, strings.HasPrefix(valueAt(t, objects[0], "stringData/password").(string), "ENC["), true)
		wantEqual(t, decoded(t, objects[1], "blob"), files["blob"])
	}
}

func TestSubstitutionFollowsDecryption(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	req := withKey(key)
	req.Substitution = withVariables("v", "set").Substitution
	marked := strings.Replace(configMap("b", "${v}"), "metadata:\n", "metadata:\n  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\n", 1)
	file := key.Encrypt(t, "a.yaml", configMap("a", "${v}")+"---\n"+marked, "--encrypted-regex=^(data|labels)$")
	objects := mustRender(t, tree{"a.yaml": file}, req).Objects
	wantEqual(t, []any{valueAt(t, objects[0], "data/key"), valueAt(t, objects[1], "data/key")}, []any{"set", "${v}"})
}

func TestDecryptionErrors(t *testing.T) {
	t.Parallel()
	key, other := sopstest.NewAgeKey(t), sopstest.NewAgeKey(t)
	encrypted := key.Encrypt(t, "s.yaml", loginSecret, onlyData)
	substituting := withKey(key)
	substituting.Substitution = &Substitution{Always: true, Strict: true}
	generator := "secretGenerator: [{name: s, files: [blob]}]"
	for name, tc := range map[string]struct {
		files tree
		req   Request
		want  []string
	}{
		"decryption is off": {tree{"s.yaml": encrypted}, Request{}, []string{"s.yaml", "Secret login", "set spec.decryption"}},
		"no keys":           {tree{"s.yaml": encrypted}, Request{Decryption: &Decryption{}}, []string{"s.yaml", key.Recipient, "no *.agekey"}},
		"wrong key":         {tree{"s.yaml": encrypted}, withKey(other), []string{"s.yaml", key.Recipient, "no *.agekey"}},
		"wrong key for a file": {tree{"kustomization.yaml": generator, "blob": key.Encrypt(t, "blob", password)},
			withKey(other), []string{"blob", key.Recipient}},
		"no mac":      {tree{"s.yaml": regexp.MustCompile(`(?m)^ +mac:.*\n`).ReplaceAllString(encrypted, "")}, withKey(key), []string{"s.yaml", "no mac"}},
		"renamed key": {tree{"s.yaml": strings.Replace(encrypted, "password:", "moved:", 1)}, withKey(key), []string{"stringData.moved does not decrypt"}},
		"plain value added": {tree{"s.yaml": strings.Replace(encrypted, "stringData:\n", "stringData:\n    added: "+password+"\n", 1)},
			withKey(key), []string{"stringData.added should be encrypted"}},
		"chosen by comment": {tree{"s.yaml": key.Encrypt(t, "s.yaml", strings.Replace(loginSecret, "  password", "  # hide\n  password", 1), "--encrypted-comment-regex=hide")},
			withKey(key), []string{"use encrypted_regex"}},
		"too large": {tree{"kustomization.yaml": generator, "blob": key.Encrypt(t, "blob", password) + strings.Repeat("\n", 5<<20)},
			withKey(key), []string{"blob", "5242880 bytes"}},
		"variable in a password": {tree{"s.yaml": key.Encrypt(t, "s.yaml", strings.Replace(loginSecret, "horse", "${horse}", 1), onlyData)},
			substituting, []string{"s.yaml", "a secret value refers to a variable"}},
		"patch that does not apply": {tree{
			"kustomization.yaml": "patches: [{path: p.yaml}]",
			"p.yaml":             key.Encrypt(t, "p.yaml", "kind: Deployment\nspec: {token: "+password+"}\n", "--encrypted-regex=token"),
		}, withKey(key), []string{"p.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tc.files, tc.req)
			wantError(t, err, tc.want...)
			wantNoLeak(t, err, "horse", key.Identity, other.Identity)
		})
	}
}

func TestErrorsShowNoSecretValues(t *testing.T) {
	t.Parallel()
	fromSecret := func(value string) Request {
		req := withVariables("v", value)
		req.Substitution.Secret = map[string]bool{"v": true}
		return req
	}
	for name, tc := range map[string]struct {
		files tree
		req   Request
	}{
		"variable read as an alias":    {tree{"a.yaml": configMap("a", "${v}")}, fromSecret("*" + password)},
		"variable with a bad tag":      {tree{"a.yaml": configMap("a", "${v}")}, fromSecret("!!int " + password)},
		"variable as a key":            {tree{"a.yaml": configMap("a", "${v}")}, fromSecret("{[" + password + "]: x}")},
		"password read as an alias":    {files: tree{"a.yaml": strings.Replace(loginSecret, password, "*"+password, 1)}},
		"password with a bad tag":      {files: tree{"a.yaml": strings.Replace(loginSecret, password, "!!int "+password, 1)}},
		"Secret in a List":             {files: tree{"a.yaml": "kind: List\napiVersion: v1\nitems:\n- kind: Secret\n  metadata: {name: a}\n  stringData: {p: " + password + "}\n  list:\n  - \n"}},
		"literal without a key":        {files: tree{"kustomization.yaml": "secretGenerator: [{name: s, literals: [a=" + password + ", broken]}]"}},
		"inline patch with no name":    {files: tree{"kustomization.yaml": "patches: [{patch: '{kind: Secret, stringData: {p: " + password + "}}'}]"}},
		"env file that is not UTF-8":   {files: tree{"kustomization.yaml": "secretGenerator: [{name: s, envs: [e]}]", "e": "A=" + password + "\xE9\n"}},
		"env file with a stray secret": {files: tree{"kustomization.yaml": "secretGenerator: [{name: s, envs: [e]}]", "e": password + "\n" + password + "\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tc.files, tc.req)
			wantError(t, err)
			wantNoLeak(t, err, "horse", "correct")
		})
	}
}

func TestErrorsShowNoGeneratedSecret(t *testing.T) {
	t.Parallel()
	data := strings.Repeat(password, 10)
	const generator = "secretGenerator: [{name: settings, files: [../data]}]"
	for want, files := range map[string]tree{
		"multiple possible referrals": ambiguous(strings.Replace(deployment, "configMapRef", "secretRef", 1), generator, data),
		"out of bounds": {"data": data, "kustomization.yaml": strings.Replace(generator, "../", "", 1) + `
replacements: [{source: {kind: Secret, fieldPath: data.data, options: {delimiter: ":", index: 5}}, targets: [{select: {kind: Secret}}]}]`},
	} {
		_, err := fromScratch(t, shared, files, Request{})
		wantError(t, err, want)
		encoded := base64.StdEncoding.EncodeToString([]byte(data))
		wantNoLeak(t, err, encoded[:20], encoded[71:90])
	}
}

func TestResultKnowsItsSecrets(t *testing.T) {
	t.Parallel()
	req := withVariables("token", "from-a-variable", "pin", "0x1F", "public", "anyone-may-see")
	req.Substitution.Secret = map[string]bool{"token": true, "pin": true}
	files := tree{
		"a.yaml": configMap("a", "${public} ${token^^} ${token:5}") + "n: ${pin}\n",
		"s.yaml": loginSecret + "data: {other: " + base64.StdEncoding.EncodeToString([]byte("from-base64")) + "}\n",
	}
	result := mustRender(t, files, req)
	wantSecret(t, result, "from-a-variable", "FROM-A-VARIABLE", "a-variable", "31", password, "from-base64")
	wantEqual(t, result.Secrets.Text("anyone-may-see"), "anyone-may-see")
}

func TestCiphertextIsNeverASecretsValue(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	const off = "annotations: {kustomize.toolkit.fluxcd.io/decrypt: disabled}"
	env := key.Encrypt(t, "s.env", "PW="+password+"\n")
	stripped, _, _ := strings.Cut(key.Encrypt(t, "s.yaml", loginSecret, onlyData), "sops:")
	list := func(kind, metadata string) tree {
		return tree{"l.yaml": key.Encrypt(t, "l.yaml", "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: "+kind+", metadata: {name: s, "+metadata+"}, data: {pw: eA==}}\n", onlyData)}
	}
	generated := func(source, content string) tree {
		return tree{"kustomization.yaml": "secretGenerator: [{name: s, " + source + "}]", "s.env": content}
	}
	for name, tc := range map[string]struct {
		files tree
		req   Request
		want  []string
	}{
		"env file":           {generated("envs: [s.env]", env), Request{}, []string{"Secret s-", "data.PW", "set spec.decryption"}},
		"whole file":         {generated("files: [s.env]", env), Request{}, []string{"data.s.env", "set spec.decryption"}},
		"UTF-16 file":        {generated("files: [s.env]", texttest.PowerShell(env)), Request{}, []string{"data.s.env", "set spec.decryption"}},
		"metadata cut off":   {tree{"s.yaml": stripped}, withKey(key), []string{"s.yaml", "stringData.password is still encrypted"}},
		"List":               {list("Secret", ""), withKey(key), []string{"l.yaml", "separate documents"}},
		"List of other kind": {list("ConfigMap", ""), Request{}, []string{"l.yaml", "separate documents"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tc.files, tc.req)
			wantError(t, err, tc.want...)
		})
	}
	for _, exempt := range []tree{list("Secret", off), generated("envs: [s.env], options: {"+off+"}", env)} {
		wantEqual(t, len(mustRender(t, exempt, Request{}).Objects), 1)
	}
}
