package backup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"flotilla/tests/harness"
)

func TestRolesAndRights(t *testing.T) {
	cluster := harness.StartSecure(t, harness.Options{Nodes: 1})
	node := cluster.Nodes[0]
	admin := cluster.Connect(harness.AdminUser, harness.AdminPassword, node.Address)
	harness.Exec(t, admin, "CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TABLE shop.carts (k int PRIMARY KEY)", "INSERT INTO shop.carts (k) VALUES (1)",
		"CREATE ROLE readers", "GRANT SELECT ON shop.carts TO readers",
		"CREATE ROLE ann WITH LOGIN = true AND PASSWORD = 'secret'", "GRANT EXECUTE ON ALL MBEANS TO ann")
	password := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(password, []byte("secret\n"), 0o600))
	ann := func(arguments ...string) []string {
		return append(arguments, "--user", "ann", "--password-file", password)
	}

	whole, rowsOnly := t.TempDir(), t.TempDir()
	node.Refuses(`ann has no SELECT permission on <table shop.carts>`, ann("backup", whole)...)
	harness.Exec(t, admin, "GRANT readers TO ann")
	node.Refuses(`ann has no SELECT permission on <table system_auth.roles>`, ann("backup", whole)...)
	node.Prints(`1 row and 0 roles`, ann("backup", rowsOnly, "--no-roles")...)
	if manifest, err := os.ReadFile(filepath.Join(rowsOnly, "manifest.json")); err != nil || strings.Contains(string(manifest), "$2a$") {
		t.Errorf("a backup with no roles has a hash, or no manifest: %v", err)
	}
	harness.Exec(t, admin, "GRANT SELECT ON system_auth.roles TO ann")
	if output := node.Prints(`"roles": 3`, ann("backup", whole, "--json")...); strings.Contains(output, "$2a$") {
		t.Errorf("a hash was printed: %s", output)
	}
	node.Refuses(`Only a superuser may restore`, ann("restore", whole)...)

	harness.Exec(t, admin, "DROP KEYSPACE shop")
	node.Refuses(`Only a superuser may undrop`, ann("undrop", "shop")...)
	node.Prints(`^Brought back shop.carts`, "undrop", "shop")
	wantRows(t, cluster.Connect("ann", "secret", node.Address), "SELECT k FROM shop.carts", "1")

	// A role that exists keeps its password, and gets its grants back.
	harness.Exec(t, admin, "DROP KEYSPACE shop", "ALTER ROLE ann WITH PASSWORD = 'changed'")
	node.Prints(`keep their present passwords and memberships: ann\.$`, "restore", whole)
	wantRows(t, cluster.Connect("ann", "changed", node.Address), "SELECT k FROM shop.carts", "1")

	open := harness.Start(t, harness.Options{Nodes: 1}).Nodes[0]
	open.Prints(`1 row and 3 roles(?s:.*)The cluster now requires a login`, "restore", whole)
	open.Refuses(`--password-file`, "undrop")
	open.Prints(`1 row and 3 roles`, ann("backup", t.TempDir())...)
}
