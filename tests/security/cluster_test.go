package security

import (
	"crypto/tls"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"flotilla/api/peerpb"
	"flotilla/frontend/certs"
	"flotilla/tests/harness"
)

const userPassword = "ann's: secret"

var shop = []string{
	"CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
	"CREATE TABLE shop.carts (k int PRIMARY KEY, v int)",
	"CREATE USER ann WITH PASSWORD $$" + userPassword + "$$",
}

var check = harness.Check

func wantError(t *testing.T, what string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %q", what, err, words)
	}
}

func tryConnect(config *gocql.ClusterConfig) error {
	outcome := make(chan error, 1)
	go func() {
		session, err := config.CreateSession()
		if outcome <- err; err == nil {
			harness.Close(session)
		}
	}()
	select {
	case err := <-outcome:
		return err
	case <-time.After(harness.Patience):
		return errors.New("the driver neither connected nor failed")
	}
}

func TestThreeNodes(t *testing.T) {
	cluster := harness.StartSecure(t, harness.Options{Nodes: 3})
	first, last := cluster.Nodes[0], cluster.Nodes[2]
	admin := cluster.Connect(harness.AdminUser, harness.AdminPassword, first.Address)
	harness.Exec(t, admin, shop...)

	t.Run("rights follow at once on another node's open connection", func(t *testing.T) {
		ann := cluster.Connect("ann", userPassword, last.Address)
		read := func() error { return ann.Query("SELECT * FROM shop.carts WHERE k = ?", 1).Exec() }
		for range 3 {
			harness.Exec(t, admin, "GRANT SELECT ON shop.carts TO ann")
			check(t, read())
			harness.Exec(t, admin, "REVOKE SELECT ON shop.carts FROM ann")
			wantError(t, "after REVOKE", read(), "has no SELECT permission")
		}
		harness.Exec(t, admin, "GRANT SELECT ON shop.carts TO ann", "DROP ROLE ann", shop[2])
		wantError(t, "after DROP ROLE", read(), "has been dropped")
	})

	t.Run("CQL wants TLS and a login", func(t *testing.T) {
		wantError(t, "no TLS", tryConnect(harness.Config(first.Address)), "speaks only TLS")
		config := cluster.As("ann", "mistaken", harness.Config(first.Address))
		wantError(t, "a wrong password", tryConnect(config), "password are incorrect")
		wantError(t, "a password for a name", tryConnect(cluster.As(userPassword, "ann", harness.Config(first.Address))), "password are incorrect")
		config.Authenticator = nil
		wantError(t, "no login", tryConnect(config), "authentication required")
	})

	t.Run("a peer needs its certificate", func(t *testing.T) {
		foreign := certs.Folder(t.TempDir())
		check(t, foreign.Issue(nil))
		showing := func(pairs ...certs.Pair) credentials.TransportCredentials {
			config := cluster.TLS()
			config.ServerName = certs.DefaultPeerName
			for _, pair := range pairs {
				certificate, err := tls.LoadX509KeyPair(pair.Cert, pair.Key)
				check(t, err)
				config.Certificates = append(config.Certificates, certificate)
			}
			return credentials.NewTLS(config)
		}
		greet := func(transport credentials.TransportCredentials) error {
			conn := harness.Dial(t, first.Address+":9045", grpc.WithTransportCredentials(transport))
			_, err := peerpb.NewMembershipServiceClient(conn).Hello(t.Context(), &peerpb.HelloRequest{})
			return err
		}
		check(t, greet(showing(cluster.Certs.Peer())))
		for name, transport := range map[string]credentials.TransportCredentials{
			"no TLS": insecure.NewCredentials(), "no certificate": showing(),
			"another authority's": showing(foreign.Peer()), "the one for clients": showing(cluster.Certs.Server()),
		} {
			wantError(t, name, greet(transport), "Unavailable")
		}
		first.AwaitLog(0, "TLS with a peer failed")
	})

	t.Run("renewed certificates need no restart", func(t *testing.T) {
		check(t, exec.Command(first.Binary, "certs", "--out", string(cluster.Certs)).Run())
		renewed, err := tls.LoadX509KeyPair(cluster.Certs.Server().Cert, cluster.Certs.Server().Key)
		check(t, err)
		for _, port := range []string{":9042", ":9043", ":9044"} {
			harness.Eventually(t, func() error {
				conn, err := tls.Dial("tcp", first.Address+port, cluster.TLS())
				check(t, err)
				defer conn.Close()
				if !conn.ConnectionState().PeerCertificates[0].Equal(renewed.Leaf) {
					return errors.New("the old certificate is still on " + port)
				}
				return nil
			})
		}
	})

	t.Run("a restart without the password keeps the door shut", func(t *testing.T) {
		anonymous := cluster.As("", "", harness.Config(last.Address))
		anonymous.Authenticator = nil
		last.Env = slices.DeleteFunc(slices.Clone(last.Env), func(v string) bool { return strings.HasPrefix(v, "FLOTILLA_ADMIN_PASSWORD=") })
		cluster.KillAll()
		last.Launch()
		harness.Eventually(t, func() error {
			if err := tryConnect(anonymous); err == nil {
				t.Fatal("a node on its own let a stranger in")
			} else if !strings.Contains(err.Error(), "authentication required") {
				return err
			}
			return nil
		})

		last.Kill()
		check(t, os.Remove(filepath.Join(last.Dir, "metadata")))
		last.Launch()
		last.AwaitLog(0, "to learn who may log in")
		wantError(t, "with its metadata lost", tryConnect(anonymous), "connection refused")
		cluster.StartAll()
		wantError(t, "once it is rebuilt", tryConnect(anonymous), "authentication required")
		check(t, tryConnect(cluster.As("ann", userPassword, harness.Config(last.Address))))
	})

	for _, node := range cluster.Nodes {
		for _, secret := range []string{"pässword", "secret", "mistaken", "$2a$"} {
			if strings.Contains(node.Log(), secret) {
				t.Errorf("the log of %s holds %q", node.Address, secret)
			}
		}
	}
}

func TestOneNodesPasswordClosesARunningCluster(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Nodes: 3})
	open, closing := cluster.Nodes[0], cluster.Nodes[2]
	anonymous := harness.Connect(t, open.Address)
	prepared := harness.Config(open.Address)
	prepared.Authenticator = gocql.PasswordAuthenticator{Username: "root", Password: userPassword}
	prepared.ReconnectInterval = 100 * time.Millisecond
	admin := harness.Open(t, prepared)

	closing.Kill()
	closing.Env = []string{"FLOTILLA_ADMIN_USER=root", "FLOTILLA_ADMIN_PASSWORD=" + userPassword}
	closing.Start()
	// A client that was given its password beforehand connects again, and logs in.
	harness.Eventually(t, func() error { return admin.Query("LIST ROLES").Exec() })
	if anonymous.Query("SELECT * FROM system.local").Exec() == nil {
		t.Error("a connection from before still works")
	}
}
