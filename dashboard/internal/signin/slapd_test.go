package signin

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testcerts"
)

const readerPassword, userPassword = " the reader's password", "a user's pässword "

// slapdConfig takes the folder, and a line that loads the database. It has its own schema, since packages keep theirs
// in different places. Like Active Directory, it takes a DN without a password for an anonymous bind, and wants paging.
const slapdConfig = `%[2]s
attributetype ( 2.5.4.31 NAME 'member' SUP distinguishedName )
objectclass ( 1.3.6.1.4.1.32473.1 NAME 'thing' STRUCTURAL MUST cn MAY ( uid $ description $ userPassword $ member ) )
allow bind_anon_dn
sizelimit size.soft=500 size.hard=500 size.prtotal=unlimited
TLSCertificateFile "%[1]s/tls.crt"
TLSCertificateKeyFile "%[1]s/tls.key"
database mdb
directory "%[1]s"
dbnosync
suffix cn=test
rootdn cn=root,cn=test
rootpw root
access to attrs=userPassword by * auth
access to dn.subtree=cn=groups,cn=test by dn.exact=cn=reader,cn=test read
access to * by * read
`

// slapd is a real OpenLDAP. Only cn=reader may read its groups.
type slapd struct {
	plain, ldaps, ca string
	process          *process.Process
}

func startSlapd(t *testing.T) *slapd {
	path, err := controlplane.FindTool("slapd")
	if err != nil {
		if path, _ = exec.LookPath("/usr/sbin/slapd"); path == "" {
			t.Fatal(err)
		}
	}
	var certificates testcerts.PEM
	server, err := certificates.Issue(net.IPv4(127, 0, 0, 1), false)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(server.Certificates[0].PrivateKey)
	must(t, err)
	dir := writeFolder(t, files{
		"tls.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificates[0].Leaf.Raw})),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	settings := filepath.Join(dir, "slapd.conf")
	must(t, os.WriteFile(settings, fmt.Appendf(nil, slapdConfig, dir, databaseModule(t, path)), 0o600))
	listenAt := func(scheme string) string {
		address, err := process.FreeAddr(t.Context())
		must(t, err)
		return scheme + "://" + address
	}
	s := &slapd{plain: listenAt("ldap"), ldaps: listenAt("ldaps"), ca: string(certificates.CACert)}
	s.process, err = process.Start(process.Spec{
		Name: "slapd", Path: path, Args: []string{"-d", "none", "-f", settings, "-h", s.plain + " " + s.ldaps}, LogFile: filepath.Join(dir, "log"),
	})
	must(t, err)
	t.Cleanup(s.process.Kill)
	var conn *ldap.Conn
	must(t, s.process.Await(t.Context(), func(context.Context) (err error) {
		conn, err = ldap.DialURL(s.plain)
		return err
	}))
	defer conn.Close()
	fillDirectory(t, conn)
	return s
}

// databaseModule loads what Debian builds apart from the program, and others into it.
func databaseModule(t *testing.T, slapd string) string {
	// It lists what is built in, whatever its exit status.
	builtIn, _ := exec.CommandContext(t.Context(), slapd, "-VVV").CombinedOutput()
	if strings.Contains(string(builtIn), "mdb") {
		return ""
	}
	return "moduleload back_mdb"
}

var crowdedGroups = numbered("group-%d", groupPage+20)

func fillDirectory(t *testing.T, conn *ldap.Conn) {
	must(t, conn.Bind("cn=root,cn=test", "root"))
	add := func(dn string, attributes map[string][]string) {
		request := ldap.NewAddRequest(dn, nil)
		name, _, _ := strings.Cut(strings.TrimPrefix(dn, "cn="), ",")
		request.Attribute("objectClass", []string{"thing"})
		request.Attribute("cn", []string{name})
		for attribute, values := range attributes {
			request.Attribute(attribute, values)
		}
		must(t, conn.Add(request))
	}
	person := func(name, aliases string, uids ...string) string {
		dn := "cn=" + name + ",cn=people,cn=test"
		add(dn, map[string][]string{"uid": uids, "description": strings.Fields(aliases), "userPassword": {userPassword}})
		return dn
	}
	group := func(name string, members ...string) {
		add("cn="+name+",cn=groups,cn=test", map[string][]string{"member": members, "description": {"Ada"}})
	}
	for _, dn := range []string{"cn=test", "cn=people,cn=test", "cn=groups,cn=test"} {
		add(dn, nil)
	}
	add("cn=reader,cn=test", map[string][]string{"userPassword": {readerPassword}})
	ada, bob := person("Ada (Ops)", "a1 a2 a3 a4 a5 a6 shared", "Ada"), person("Bob", "shared", "bob")
	person("Mallory", "m", "system:admin")
	person("Twin", "t", "one", "two")
	group("ops", ada)
	group("system:masters", ada)
	for _, name := range crowdedGroups {
		group(name, bob)
	}
}
