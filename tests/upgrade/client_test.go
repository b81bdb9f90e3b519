package upgrade

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cockroachdb/datadriven"

	"flotilla/tests/harness"
)

const (
	// password is that of every role in every fixture.
	password = "a fixture's password"
	admin    = "cassandra"
	// A longer answer is kept as its hash.
	maxAnswerBytes = 6000
)

var (
	check = harness.Check
	// verbLogin lets the verbs in, and firstLogin also makes the administrator of a new cluster.
	verbLogin  = []string{"FLOTILLA_PASSWORD=" + password}
	firstLogin = []string{verbLogin[0], "FLOTILLA_ADMIN_PASSWORD=" + password}
)

// client asks one node, as any role. It reads at ONE, and so from that node's own replicas.
type client struct {
	t        *testing.T
	node     *harness.Node
	sessions map[string]*gocql.Session
}

func newClient(t *testing.T, node *harness.Node) *client {
	return &client{t, node, map[string]*gocql.Session{}}
}

func (c *client) session(role string) *gocql.Session {
	if c.sessions[role] == nil {
		config := harness.Config(c.node.Address)
		config.Keyspace, config.Authenticator = "kept", gocql.PasswordAuthenticator{Username: role, Password: password}
		c.sessions[role] = harness.Open(c.t, config)
	}
	return c.sessions[role]
}

// follow runs a file of blocks: a role, a statement, a line of four dashes, and the answer that it must get.
func (c *client) follow(path string) {
	datadriven.RunTest(c.t, path, func(_ *testing.T, block *datadriven.TestData) string { return c.ask(block.Cmd, block.Input) })
}

// record returns a file for follow.
func (c *client) record(statements []statement) []byte {
	var blocks []string
	for _, s := range statements {
		blocks = append(blocks, fmt.Sprintf("%s\n%s\n----\n%s", s.role, s.text, c.ask(s.role, s.text)))
	}
	return []byte(strings.Join(blocks, "\n"))
}

// ask returns the first column of each row: all of it under SELECT JSON, and [applied] for a condition.
func (c *client) ask(role, text string) string {
	query := c.session(role).Query(text)
	if strings.HasPrefix(text, "SELECT") {
		query.Consistency(gocql.One)
	}
	iter := query.Iter()
	rows, err := iter.SliceMap()
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeUnauthorized {
		return "unauthorized\n"
	} else if err != nil {
		c.t.Fatalf("%s: %v", text, err)
	}
	var answer strings.Builder
	for _, row := range rows {
		fmt.Fprintln(&answer, row[iter.Columns()[0].Name])
	}
	if answer.Len() > maxAnswerBytes {
		return fmt.Sprintf("%d rows in %d bytes, with the SHA-256 %x\n", len(rows), answer.Len(), sha256.Sum256([]byte(answer.String())))
	}
	return answer.String()
}
