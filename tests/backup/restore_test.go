package backup

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"flotilla/tests/harness"
)

func TestBackupAndRestore(t *testing.T) {
	const rows = 2000
	from, to := harness.Start(t, harness.Options{Nodes: 1}).Nodes[0], harness.Start(t, harness.Options{Nodes: 1}).Nodes[0]
	source, target := harness.Connect(t, from.Address), harness.Connect(t, to.Address)
	fill(t, source, "shop", rows)
	harness.Exec(t, source,
		"DELETE FROM shop.every USING TIMESTAMP 100 WHERE k = -10",
		"DELETE FROM shop.every USING TIMESTAMP 100 WHERE k = -11 AND c >= 5",
		"DELETE i FROM shop.every USING TIMESTAMP 100 WHERE k = -11 AND c = 1")
	dir := filepath.Join(t.TempDir(), "monday")
	from.Prints(`^Backed up 5 tables, 2026 rows and 0 roles \(\d+\.\d\d KiB, as of 20.*Z\) to .*monday\.$`, "backup", dir)
	from.Refuses(`monday is not empty`, "backup", dir)
	from.Refuses(`there is no table "Every" in keyspace shop`, "backup", dir+"2", "shop.Every")
	from.Refuses(`shop.by_city is a view, which goes with its table: name shop.people`, "backup", dir+"2", "shop.by_city")

	t.Run("only its owner can read it", func(t *testing.T) {
		files, err := filepath.Glob(dir + "/*")
		check(t, err)
		for _, path := range append(files, dir) {
			if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s: %v, %v", path, info, err)
			}
		}
	})

	to.Prints(`^The backup is sound: 5 tables`, "restore", dir, "--check")
	refuseDamaged(t, to, dir)
	to.Prints(`^No table was dropped`, "undrop")
	wantRows(t, target, "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = 'shop'")

	var summary struct{ Rows, Bytes int64 }
	if to.JSON(&summary, "restore", dir); summary.Rows != 2026 || summary.Bytes == 0 {
		t.Errorf("restore --json: %+v", summary)
	}
	compare(t, rows, from.Address, "shop", to.Address, "shop")
	wantDerived(t, target, "shop")

	for _, key := range []string{"-10, 1", "-11, 1", "-11, 2", "-11, 5"} {
		harness.Exec(t, target, "INSERT INTO shop.every (k, c, i) VALUES ("+key+", 9) USING TIMESTAMP 99")
	}
	wantRows(t, target, "SELECT k, c, i FROM shop.every WHERE k IN (-10, -11)", "-11 1 0", "-11 2 9")
	harness.Exec(t, target, "UPDATE shop.counts SET n = n + 100 WHERE k = 0 AND c = 5")
	wantRows(t, target, "SELECT n FROM shop.counts WHERE k = 0 AND c = 5", "85")

	to.Refuses(`shop.counts exists and holds rows: choose another name with --as, or displace it with --replace`, "restore", dir, "shop.counts")
	to.Refuses(`in the backup, there is no keyspace "other"`, "restore", dir, "other")
	to.Refuses(`--as a.b renames one keyspace or one table`, "restore", dir, "--as", "a.b")
	to.Refuses(`system is a system keyspace`, "restore", dir, "--as", "system")
	to.Prints(`^Restored 1 table, 20 rows(?s:.*)The shop.counts that was there is replaced`, "restore", dir, "shop.counts", "--replace")
	wantRows(t, target, "SELECT n FROM shop.counts WHERE k = 0 AND c = 5", "-15")
	to.Prints(`index people_city of shop.folk is now named people_city_\d+(?s:.*)view shop.by_city is left out`, "restore", dir, "shop.people", "--as", "shop.folk")
	wantRows(t, target, "SELECT id FROM shop.folk WHERE city = 'Lima'", "2")
	to.Prints(`^Restored 5 tables`, "restore", dir, "shop", "--as", "copy")
	to.Kill()
	to.Start()
	compare(t, rows, from.Address, "shop", to.Address, "copy")
	wantDerived(t, harness.Connect(t, to.Address), "copy")
}

func refuseDamaged(t *testing.T, node *harness.Node, dir string) {
	edit := func(name string, change func([]byte) []byte) func(dir string) {
		return func(dir string) {
			content, err := os.ReadFile(filepath.Join(dir, name))
			check(t, err)
			check(t, os.WriteFile(filepath.Join(dir, name), change(content), 0o600))
		}
	}
	remove := func(name string) func(string) {
		return func(dir string) { check(t, os.Remove(filepath.Join(dir, name))) }
	}
	flip := func(b []byte) []byte { b[len(b)/2] ^= 1; return b }
	for _, c := range []struct {
		damage func(dir string)
		want   string
	}{
		{remove("SHA256SUMS"), "holds no complete backup: SHA256SUMS is missing"},
		{remove("3.rows"), "holds no complete backup: 3.rows is missing"},
		{edit("3.rows", flip), "is damaged: 3.rows does not match its checksum"},
		{edit("3.rows", func(b []byte) []byte { return b[:len(b)-1] }), "is damaged: 3.rows does not match its checksum"},
		{edit("manifest.json", flip), "is damaged: manifest.json does not match its checksum"},
		{edit("SHA256SUMS", func(b []byte) []byte { return b[:len(b)-3] }), "is damaged: SHA256SUMS does not list"},
		{func(dir string) {
			later := []byte(`{"format": 2, "tables": 0}`)
			edit("manifest.json", func([]byte) []byte { return later })(dir)
			edit("SHA256SUMS", func([]byte) []byte { return fmt.Appendf(nil, "%x  manifest.json\n", sha256.Sum256(later)) })(dir)
		}, "has format 2, which only a newer Flotilla reads"},
	} {
		damaged := filepath.Join(t.TempDir(), "damaged")
		check(t, os.CopyFS(damaged, os.DirFS(dir)))
		c.damage(damaged)
		node.Refuses(c.want, "restore", damaged)
	}
}

// killAt runs a verb until it prints a line that matches, and then kills it as kill -9 does.
func killAt(t *testing.T, node *harness.Node, pattern string, arguments ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	cmd := node.Command(ctx, arguments...)
	progress, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	var printed strings.Builder
	wanted := regexp.MustCompile(pattern)
	for lines := bufio.NewScanner(progress); lines.Scan() && !wanted.MatchString(lines.Text()); {
		printed.WriteString(lines.Text() + "\n")
	}
	_, _ = cmd.Process.Kill(), cmd.Wait() // its state says how it ended
	if ctx.Err() != nil || !cmd.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
		t.Fatalf("flotilla %v ended or hung before it printed %s:\n%s", arguments, pattern, &printed)
	}
}

func TestKilledRestoreRunsAgain(t *testing.T) {
	const rows = 100_000
	node := harness.Start(t, harness.Options{Nodes: 1}).Nodes[0]
	session := harness.Connect(t, node.Address)
	loadRandomRows(t, node, session, rows)
	dir := filepath.Join(t.TempDir(), "backup")
	node.Prints(`^Backed up 1 table, 100000 rows`, "backup", dir)

	killAt(t, node, `^Loading rows`, "restore", dir, "--as", "again")
	node.Prints(`^\d+ +again.random +restoring `, "undrop")
	node.Refuses(`no such keyspace or table was dropped`, "undrop", "again.random")
	wantRows(t, session, "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = 'again'")

	node.Prints(`^Restored 1 table, 100000 rows`, "restore", dir, "--as", "again")
	node.Prints(`^No table was dropped`, "undrop")
	wantRows(t, session, "SELECT count(*) FROM again.random", "100000")
}
