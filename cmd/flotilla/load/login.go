package load

import (
	"context"
	"crypto/rand"
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/client"
)

func logIn(config *gocql.ClusterConfig, login client.Options) {
	if login.TLS != nil {
		config.SslOpts = &gocql.SslOptions{Config: login.TLS, EnableHostVerification: true}
	}
	if login.User != "" {
		config.Authenticator = gocql.PasswordAuthenticator{Username: login.User, Password: login.Password}
	}
}

// ordinaryRole returns the login of a new role with rights on one keyspace. A superuser's would be checked faster.
func ordinaryRole(ctx context.Context, admin *gocql.Session, keyspace string, login client.Options) (client.Options, error) {
	if login.User == "" {
		return login, nil
	}
	login.User, login.Password = keyspace, rand.Text()
	for _, statement := range []string{
		"DROP USER IF EXISTS " + keyspace,
		"CREATE USER " + keyspace + " WITH PASSWORD '" + login.Password + "'",
		"GRANT ALL ON KEYSPACE " + keyspace + " TO " + keyspace,
	} {
		if err := admin.Query(statement).ExecContext(ctx); err != nil {
			return login, fmt.Errorf("making the role %s: %w", keyspace, err)
		}
	}
	return login, nil
}
