package upgrade

import (
	"path/filepath"
	"testing"

	"flotilla/tests/harness"
)

func eachFixture(t *testing.T, test func(t *testing.T, fixture string)) {
	fixtures, err := filepath.Glob("testdata/*")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("found no fixture: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { test(t, fixture) })
	}
}

// checkNodes has each node give the answers in a file.
func checkNodes(t *testing.T, cluster *harness.Cluster, answers string) {
	for _, node := range cluster.Nodes {
		newClient(t, node).follow(answers)
	}
	cluster.Nodes[0].Prints(`are equal\.\n(View .* equals its table.*\n)+\z`, "verify")
}

// The first node had flushed its last writes and the third had not. So verify also shows that this release makes of
// the old log what the old release made of it, as it must while a cluster runs both.
func TestOldDataFoldersOpen(t *testing.T) {
	t.Parallel()
	eachFixture(t, func(t *testing.T, fixture string) {
		cluster := harness.New(t, harness.Options{Nodes: 3, Env: verbLogin})
		unpack(t, fixture, filepath.Dir(cluster.Nodes[0].Dir))
		cluster.StartAll()
		checkNodes(t, cluster, filepath.Join(fixture, "reads"))

		newClient(t, cluster.Nodes[0]).follow(filepath.Join(fixture, "writes"))
		cluster.Restart()
		checkNodes(t, cluster, filepath.Join(fixture, "reads-after"))

		// This merges the old runs with the new ones.
		for _, node := range cluster.Nodes {
			node.Prints(`^Compacted`, "compact")
		}
		checkNodes(t, cluster, filepath.Join(fixture, "reads-after"))
	})
}

func TestOldBackupsRestore(t *testing.T) {
	t.Parallel()
	eachFixture(t, func(t *testing.T, fixture string) {
		cluster, dir := harness.Start(t, harness.Options{Nodes: 1, Env: firstLogin}), t.TempDir()
		node := cluster.Nodes[0]
		unpack(t, fixture, dir)
		node.Prints(`^Restored`, "restore", filepath.Join(dir, "backup"))
		node.AwaitPrints(`equals its table`, "verify") // views are built anew
		checkNodes(t, cluster, filepath.Join(fixture, "reads"))

		newClient(t, node).follow(filepath.Join(fixture, "writes"))
		checkNodes(t, cluster, filepath.Join(fixture, "reads-after"))
	})
}
