module github.com/winchcd/winch/dashboard

go 1.26.0

ignore ./web

replace github.com/winchcd/winch/apis => ../apis

replace github.com/winchcd/winch/internal => ../internal

require (
	connectrpc.com/connect v1.21.1
	github.com/coreos/go-oidc/v3 v3.22.0
	github.com/crewjam/saml v0.6.3
	github.com/go-ldap/ldap/v3 v3.4.15
	github.com/winchcd/winch/apis v0.0.0-00010101000000-000000000000
	github.com/winchcd/winch/internal v0.0.0-00010101000000-000000000000
	golang.org/x/oauth2 v0.36.0
	google.golang.org/protobuf v1.36.12
)
