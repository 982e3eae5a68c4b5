// Package testcerts makes the certificates of the servers that tests and the demo start.
package testcerts

import (
	"crypto/tls"
	"crypto/x509"
	"net"
)

// PEM is what a client needs to reach a server.
type PEM struct{ CACert, ClientCert, ClientKey []byte }

// Issue makes a private CA with one client certificate, and returns the configuration of a server at ip.
func (p *PEM) Issue(ip net.IP, requireClientCert bool) (*tls.Config, error) {
	ca, err := NewAuthority("test CA")
	if err != nil {
		return nil, err
	}
	server, err := ca.Server("localhost", ip)
	if err != nil {
		return nil, err
	}
	client, err := ca.Client("test client")
	if err != nil {
		return nil, err
	}
	p.CACert, p.ClientCert, p.ClientKey = ca.Cert, client.Cert, client.Key

	config := &tls.Config{Certificates: []tls.Certificate{server.TLS}, MinVersion: tls.VersionTLS12}
	if requireClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = x509.NewCertPool()
		config.ClientCAs.AddCert(ca.TLS.Leaf)
	}
	return config, nil
}
