package repository

import "testing"

func TestAPasswordIsNotTakenForAPortAndAPath(t *testing.T) {
	for address, want := range map[string]string{
		"https://ann:12/34@charts.invalid": "", "https://ann:1/~x@charts.invalid": "", "https://ann:a@b/c@charts.invalid": "",
		"https://charts.invalid/app@main/":         "https://charts.invalid/app@main",
		"https://ann:pw@charts.invalid:8443/a%40b": "https://charts.invalid:8443/a%40b",
	} {
		if _, err := New(nil, address, Credentials{}); (err != nil) != (want == "") || Address(address) != want {
			t.Errorf("%s is shown as %q, want %q; the error is %v", address, Address(address), want, err)
		}
	}
}
