package signin

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"", "sso:"} {
		for _, name := range []string{"Ada", "Domain Admins", "a,b", "José", "運用", "system", "my-system:x"} {
			full, err := naming{prefix: prefix}.qualify(name)
			must(t, err)
			equal(t, "the name", full, prefix+name)
		}
		for _, name := range []string{
			"", " ", "system:masters", "SYSTEM:masters", " system:masters", "\tsystem:masters", "admin ", "admin\u00a0", "a\nb", "a\x00", "a\x7f",
			"ad\u200bmin", "\u202eadmin", "a\xff", "a\ufffd", strings.Repeat("a", maxName+1),
		} {
			if full, err := (naming{prefix: prefix}).qualify(name); err == nil {
				t.Errorf("%q is accepted", full)
			}
		}
	}
	if full, err := (naming{prefix: "sys"}).qualify("tem:masters"); err == nil {
		t.Errorf("%q is accepted", full)
	}
}

func TestAProviderCannotUseAnothersPrefix(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	b := d.load(`providers: [{name: bare, prefix: "", %s}, {name: sso, %[1]s}, {name: twin, prefix: "sso:", %[1]s}]`, i.settings("")).browser()
	b.signIn("twin")
	b.isAda()
	i.change(func() {
		i.idToken = claims{"groups": []string{"sso:admins", "system:masters", " system:masters", "ops"}}
	})
	b.signIn("bare")
	b.is("ada@example.com", "ops")
	i.change(func() { i.idToken = claims{"email": "sso:ada@example.com"} })
	b = d.browser()
	b.failed(b.signIn("bare"), refused, "another provider's prefix")
}
