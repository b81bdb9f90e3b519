package access_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"flotilla/cql/cqlerr"
	"flotilla/cql/syntax"
	"flotilla/frontend/access"
	"flotilla/frontend/engine"
)

const (
	insertCart  = "INSERT INTO shop.carts (k, v) VALUES (1, 1)"
	insertOrder = "INSERT INTO shop.orders (k, v) VALUES (1, 1)"
	allTables   = " ON ALL TABLES IN KEYSPACE shop"
)

// statements lists each kind of statement with the least grants that allow it. The role other exists.
var statements = []struct {
	text   string
	grants []string
}{
	{"USE shop", nil},
	{"DESCRIBE TABLE shop.carts", nil},
	{"SELECT * FROM system.local", nil},
	{"SELECT * FROM system_schema.columns", nil},
	{"SELECT * FROM system_traces.events WHERE session_id = 00000000-0000-1000-8000-000000000000", nil},
	{"SELECT * FROM system_traces.sessions", []string{"SELECT ON system_traces.sessions"}},
	{"SELECT * FROM system_auth.roles", []string{"SELECT ON system_auth.roles"}},
	{"SELECT * FROM shop.carts", []string{"SELECT ON shop.carts"}},
	{insertCart, []string{"MODIFY ON shop.carts"}},
	{"UPDATE shop.carts SET v = 1 WHERE k = 1", []string{"MODIFY ON shop.carts"}},
	{"DELETE FROM shop.carts WHERE k = 1", []string{"MODIFY ON shop.carts"}},
	{insertCart + " IF NOT EXISTS", []string{"MODIFY ON shop.carts", "SELECT ON shop.carts"}},
	{"UPDATE shop.carts SET v = 1 WHERE k = 1 IF v = 2", []string{"MODIFY ON shop.carts", "SELECT ON shop.carts"}},
	{"DELETE FROM shop.carts WHERE k = 1 IF EXISTS", []string{"MODIFY ON shop.carts", "SELECT ON shop.carts"}},
	{"BEGIN BATCH " + insertCart + "; " + insertOrder + " APPLY BATCH", []string{"MODIFY ON shop.carts", "MODIFY ON shop.orders"}},
	{"TRUNCATE shop.carts", []string{"MODIFY ON shop.carts"}},
	{"CREATE KEYSPACE new" + replication, []string{"CREATE ON ALL KEYSPACES"}},
	{"ALTER KEYSPACE shop WITH durable_writes = true", []string{"ALTER ON KEYSPACE shop"}},
	{"DROP KEYSPACE shop", []string{"DROP ON KEYSPACE shop"}},
	{"CREATE TABLE shop.new (k int PRIMARY KEY)", []string{"CREATE" + allTables}},
	{"ALTER TABLE shop.carts ADD w int", []string{"ALTER ON shop.carts"}},
	{"DROP TABLE shop.carts", []string{"DROP ON shop.carts"}},
	{"CREATE TYPE shop.new (a int)", []string{"CREATE" + allTables}},
	{"ALTER TYPE shop.address ADD town text", []string{"ALTER" + allTables}},
	{"DROP TYPE shop.address", []string{"DROP" + allTables}},
	{"CREATE INDEX ON shop.carts (v)", []string{"ALTER ON shop.carts"}},
	{"DROP INDEX shop.by_v", []string{"ALTER ON shop.orders"}},
	{"DROP INDEX IF EXISTS shop.missing", []string{"ALTER" + allTables}},
	{"CREATE MATERIALIZED VIEW shop.by_v AS SELECT * FROM shop.carts WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)",
		[]string{"ALTER ON shop.carts"}},
	{"ALTER MATERIALIZED VIEW IF EXISTS shop.by_v WITH comment = ''", []string{"ALTER" + allTables}},
	{"DROP MATERIALIZED VIEW IF EXISTS shop.by_v", []string{"ALTER" + allTables}},
	{"CREATE ROLE new", []string{"CREATE ON ALL ROLES"}},
	{"CREATE USER new", []string{"CREATE ON ALL ROLES"}},
	{"ALTER ROLE other WITH LOGIN = true", []string{"ALTER ON ROLE other"}},
	{"DROP ROLE other", []string{"DROP ON ROLE other"}},
	{"GRANT other TO root", []string{"AUTHORIZE ON ROLE other"}},
	{"GRANT SELECT ON shop.carts TO other", []string{"AUTHORIZE ON shop.carts", "SELECT ON shop.carts"}},
	{"REVOKE SELECT ON shop.carts FROM other", []string{"AUTHORIZE ON shop.carts", "SELECT ON shop.carts"}},
	{"LIST USERS", nil},
	{"LIST ROLES OF other", []string{"DESCRIBE ON ALL ROLES"}},
	{"LIST ALL PERMISSIONS", []string{"DESCRIBE ON ALL ROLES"}},
}

func TestEveryStatementNeedsItsRights(t *testing.T) {
	for _, s := range statements {
		t.Run(s.text, func(t *testing.T) {
			r := newRig(t)
			r.root.must("CREATE ROLE other")
			prepared, err := r.root.session.Prepare(s.text, "")
			r.check(err)
			refused := func(who string, c client) {
				c.refused(cqlerr.Unauthorized, s.text)
				r.wantCode(who+", prepared", c.execute(prepared), cqlerr.Unauthorized)
			}
			refused("no login", r.anonymous())
			_, err = r.anonymous().session.Prepare(s.text, "")
			r.wantCode("preparing with no login", err, cqlerr.Unauthorized)

			user := r.newUser("ann", s.grants...)
			for _, grant := range s.grants {
				_, resource, _ := strings.Cut(grant, " ON ")
				r.root.must("GRANT ALL ON "+resource+" TO ann", "REVOKE "+grant+" FROM ann")
				refused("all but "+grant, user)
				r.root.must("REVOKE ALL ON " + resource + " FROM ann")
				for _, grant := range s.grants {
					r.root.must("GRANT " + grant + " TO ann")
				}
			}
			if err := user.execute(prepared); err != nil {
				t.Errorf("with %q: %v", s.grants, err)
			}
		})
	}
}

func TestTheTableHasEveryKindOfStatement(t *testing.T) {
	covered := []string{"Modification"}
	for _, s := range statements {
		tree, err := syntax.Parse(s.text)
		if err != nil {
			t.Fatal(err)
		}
		covered = append(covered, reflect.TypeOf(tree).Elem().Name())
	}
	files, _ := filepath.Glob("../../cql/syntax/*.go")
	declaration, kinds := regexp.MustCompile(`type (\w+) struct \{\s+(statement|Modification)\b`), 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
			if kinds++; !slices.Contains(covered, match[1]) {
				t.Errorf("add a %s to the table", match[1])
			}
		}
	}
	if kinds < 20 {
		t.Errorf("found only %d kinds of statement", kinds)
	}
}

func TestProtocolBatchChecksEachEntry(t *testing.T) {
	r := newRig(t)
	prepared, err := r.root.session.Prepare(insertOrder, "")
	r.check(err)
	user := r.newUser("ann", "MODIFY ON shop.carts")
	for _, second := range []engine.BatchEntry{{Text: insertOrder}, {ID: prepared.ID}, {Generated: []byte(insertOrder)}} {
		_, err := await(engine.Options{}, func(call *engine.Call) {
			user.session.Batch(call, &engine.Batch{Entries: []engine.BatchEntry{{Text: insertCart}, second}})
		})
		r.wantCode("a batch", err, cqlerr.Unauthorized)
	}
}

func TestNoLoginLearnsNothingOfTheSchema(t *testing.T) {
	newRig(t).anonymous().refused(cqlerr.Unauthorized, "SELECT * FROM shop.absent", "USE absent")
}

func TestGrantsCoverWhatLiesBelowThem(t *testing.T) {
	for resource, coversOrders := range map[string]bool{
		"ALL KEYSPACES": true, "KEYSPACE shop": true, "ALL TABLES IN KEYSPACE shop": true, "TABLE shop.carts": false,
	} {
		user := newRig(t).newUser("ann", "SELECT ON "+resource)
		user.must("SELECT * FROM shop.carts")
		user.refused(cqlerr.Unauthorized, "SELECT * FROM system_auth.roles")
		if _, err := user.query("SELECT * FROM shop.orders"); (err == nil) != coversOrders {
			t.Errorf("with SELECT on %s: %v", resource, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	r := newRig(b)
	needs := []access.Need{access.Write(r.cluster.Schema().Table("shop", "carts"))}
	for name, c := range map[string]client{"superuser": r.root, "grant": r.newUser("ann", "MODIFY ON shop.carts")} {
		b.Run(name, func(b *testing.B) {
			// Both checks of a call.
			for user := c.session.User(); b.Loop(); {
				if user.Check(access.LoggedIn) != nil || user.CheckAll(needs) != nil {
					b.Fatal("refused")
				}
			}
		})
	}
}
