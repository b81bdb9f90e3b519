package harness

import (
	"crypto/tls"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/frontend/certs"
)

// The first administrator of a SecureCluster.
const (
	AdminUser     = "cassandra"
	AdminPassword = "the admin's pässword"
)

// SecureCluster requires logins and speaks only TLS. Its nodes' Env also logs the command line in.
type SecureCluster struct {
	*Cluster
	Certs certs.Folder
}

// StartSecure starts a cluster with certificates and an administrator, and waits until it is ready.
func StartSecure(t testing.TB, options Options) *SecureCluster {
	t.Helper()
	folder := certs.Folder(t.TempDir())
	options.Env = append([]string{
		"FLOTILLA_CERTS=" + string(folder), "FLOTILLA_ADMIN_PASSWORD=" + AdminPassword,
		"FLOTILLA_TLS_CA=" + folder.Authority().Cert, "FLOTILLA_PASSWORD=" + AdminPassword,
	}, options.Env...)
	c := &SecureCluster{New(t, options), folder}
	if err := folder.Issue(c.Addresses()); err != nil {
		t.Fatal(err)
	}
	c.StartAll()
	return c
}

// TLS returns the settings of a client that trusts the cluster's authority.
func (c *SecureCluster) TLS() *tls.Config {
	c.t.Helper()
	authorities, err := certs.ReadAuthorities(c.Certs.Authority().Cert)
	if err != nil {
		c.t.Fatal(err)
	}
	return &tls.Config{RootCAs: authorities}
}

// As adds TLS and a login to the Go driver's settings.
func (c *SecureCluster) As(user, password string, config *gocql.ClusterConfig) *gocql.ClusterConfig {
	config.SslOpts = &gocql.SslOptions{Config: c.TLS(), EnableHostVerification: true}
	config.Authenticator = gocql.PasswordAuthenticator{Username: user, Password: password}
	return config
}

// Connect opens a session to the given hosts, which the end of the test closes.
func (c *SecureCluster) Connect(user, password string, hosts ...string) *gocql.Session {
	c.t.Helper()
	return Open(c.t, c.As(user, password, Config(hosts...)))
}
