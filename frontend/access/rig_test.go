package access_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/frontend/access"
	"flotilla/frontend/cluster/clustertest"
	"flotilla/frontend/engine"
)

const (
	password    = "secret"
	replication = " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
)

var (
	home = netip.MustParseAddrPort("127.0.0.1:1")
	// The least cost, so that a test may log in many roles.
	cheapHash, _ = bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
)

// rig is an engine with the superuser root, and the tables shop.carts and shop.orders, on which nobody has a grant.
type rig struct {
	testing.TB
	cluster *clustertest.Cluster
	engine  *engine.Engine
	root    client
}

func newOpenRig(t testing.TB) *rig {
	r := &rig{TB: t, cluster: clustertest.New()}
	r.engine = engine.New(r.cluster, r.cluster, r.cluster)
	t.Cleanup(r.engine.Close)
	r.root = r.anonymous()
	r.root.must("CREATE KEYSPACE shop"+replication, "CREATE TYPE shop.address (street text)",
		"CREATE TABLE shop.carts (k int PRIMARY KEY, v int)", "CREATE TABLE shop.orders (k int PRIMARY KEY, v int)",
		"CREATE INDEX by_v ON shop.orders (v)")
	return r
}

func newRig(t testing.TB) *rig {
	r := newOpenRig(t)
	r.check(r.cluster.ChangeSchema(t.Context(), addRoot))
	r.root = r.login("root")
	return r
}

func addRoot(catalog *schema.Catalog) (*schema.Catalog, error) {
	delta := catalog.NewDelta()
	delta.Roles = []*schema.Role{{Name: "root", Hash: string(cheapHash), Login: true, Superuser: true}}
	return catalog.Apply(delta)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantCode(what string, err error, code cqlerr.Code) {
	r.Helper()
	if err == nil || cqlerr.From(err).Code != code {
		r.Errorf("%s: got %v, want the code %#x", what, err, code)
	}
}

func (r *rig) anonymous() client { return client{r, r.engine.NewSession(home)} }

func (r *rig) tryLogin(from netip.Addr, name, password string) (*access.User, error) {
	return r.engine.Gate().Login(r.Context(), from, name, password)
}

func (r *rig) login(name string) client {
	r.Helper()
	user, err := r.tryLogin(home.Addr(), name, password)
	r.check(err)
	return client{r, r.engine.NewSessionFor(user, home)}
}

// newUser creates a role with grants such as "SELECT ON shop.carts", and logs it in.
func (r *rig) newUser(name string, grants ...string) client {
	r.Helper()
	r.root.must(fmt.Sprintf("CREATE ROLE %s WITH LOGIN = true AND HASHED PASSWORD = '%s'", name, cheapHash))
	for _, grant := range grants {
		r.root.must("GRANT " + grant + " TO " + name)
	}
	return r.login(name)
}

type client struct {
	*rig
	session *engine.Session
}

// await returns the warnings, and then the rows with their values between bars, one to a line.
func await(options engine.Options, start func(*engine.Call)) (string, error) {
	var lines []string
	ended := make(chan error, 1)
	options.Consistency = partition.One
	call := &engine.Call{Options: options, Done: func(result *engine.Result, err error) {
		if err == nil {
			page := partition.Page{Rows: result.Rows, Count: result.Count}
			for values := range page.All(len(result.Columns)) {
				var texts []string
				for i, value := range values {
					if value != nil {
						texts = append(texts, result.Columns[i].Type.Format(value))
					}
				}
				lines = append(lines, strings.Join(texts, "|"))
			}
		}
		ended <- err
	}}
	start(call)
	err := <-ended
	return strings.Join(append(call.Warnings, lines...), "\n"), err
}

func (c client) query(text string) (string, error) {
	return await(engine.Options{}, func(call *engine.Call) { c.session.Query(call, text) })
}

func (c client) execute(p *engine.Prepared) error {
	_, err := await(engine.Options{}, func(call *engine.Call) { c.session.Execute(call, p.ID) })
	return err
}

func (c client) must(statements ...string) {
	c.Helper()
	for _, text := range statements {
		if _, err := c.query(text); err != nil {
			c.Fatalf("%s: %v", text, err)
		}
	}
}

func (c client) refused(code cqlerr.Code, statements ...string) {
	c.Helper()
	for _, text := range statements {
		_, err := c.query(text)
		c.wantCode(text, err, code)
	}
}

func (c client) sees(text string, lines ...string) {
	c.Helper()
	if got, err := c.query(text); err != nil || got != strings.Join(lines, "\n") {
		c.Errorf("%s: got %v\n%s\nwant\n%s", text, err, got, strings.Join(lines, "\n"))
	}
}
