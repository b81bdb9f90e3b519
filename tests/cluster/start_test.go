package cluster

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/harness"
)

func TestBadStartsSayWhyInOneLine(t *testing.T) {
	t.Parallel()
	c, other := harness.Start(t, harness.Options{Nodes: 3}), harness.Start(t, harness.Options{Nodes: 1})
	other.KillAll()
	free, join := c.Nodes[2], strings.Join(c.Addresses(), ",")
	free.Kill()

	refusesToStart(t, "in use by another Flotilla process", "serve", "--data", c.Nodes[0].Dir, "--listen", free.Address)
	refusesToStart(t, "belongs to another cluster", "serve", "--data", other.Nodes[0].Dir, "--listen", free.Address, "--join", join)
	refusesToStart(t, `belongs to the cluster "Flotilla"`, "serve", "--data", free.Dir, "--listen", free.Address, "--cluster-name", "b")
	refusesToStart(t, "names no single address", "serve", "--data", t.TempDir(), "--listen", "0.0.0.0")
	refusesToStart(t, "is in use", "dev", "--data", t.TempDir(), "--listen", c.Nodes[0].Address)
	for kind, port := range map[string]string{"cql": "9042", "grpc": "9043", "peer": "9045"} {
		busy, err := net.Listen("tcp", free.Address+":"+port)
		if err != nil {
			t.Fatal(err)
		}
		refusesToStart(t, "choose another with --"+kind+"-port", "serve", "--data", free.Dir, "--listen", free.Address)
		busy.Close()
	}
}

func TestWipedNodesFoundNoSecondCluster(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	for _, wiped := range c.Nodes[:2] {
		wiped.Wipe()
	}
	for _, wiped := range c.Nodes[:2] {
		wiped.Launch()
	}
	for _, wiped := range c.Nodes[:2] {
		wiped.AwaitLog(0, "cannot admit this node yet")
	}
}

func TestEveryAddressMayChangeAtOnce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	session := harness.Connect(t, c.Addresses()...)
	createTables(t, session)
	var l load
	stop := l.run(session)
	l.await(t, 500)
	stop()
	c.KillAll()
	// Two swap addresses, so that each finds a stranger where it knew a peer.
	c.Nodes[0].Address, c.Nodes[1].Address = c.Nodes[1].Address, c.Nodes[0].Address
	c.Nodes[2].Address += "0"
	for _, node := range c.Nodes {
		node.Flags = []string{"--join", strings.Join(c.Addresses(), ",")}
	}
	c.StartAll()
	l.verify(t, harness.Connect(t, c.Addresses()...), gocql.Quorum)
}

func TestNodesWithNoReplicaForward(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 5})
	session := harness.Connect(t, c.Addresses()[1:]...)
	createTables(t, session)
	var l load
	stop := l.run(session)
	l.await(t, 2000)
	c.Nodes[0].Kill()
	l.await(t, 2000)
	stop()
	if len(l.errs) > 0 {
		t.Fatal(l.errs[0])
	}
	l.verify(t, session, gocql.One)
	l.verify(t, session, gocql.Quorum)
}

func TestStatusAndFlush(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	createTables(t, harness.Connect(t, c.Addresses()...))
	c.Nodes[2].Kill()
	up := regexp.MustCompile(`(?m)^UN +127\S+ +[\d.]+ [KM]iB +4 +100\.0% +[-0-9a-f]{36} +rack1 +\d+$`)
	harness.Eventually(t, func() error {
		output, err := c.Nodes[0].Run("status")
		if err != nil || len(up.FindAllString(output, -1)) != 2 || !strings.Contains(output, "DN  "+c.Nodes[2].Address) {
			return fmt.Errorf("status: %w\n%s", err, output)
		}
		return nil
	})
	for arguments, want := range map[string]string{
		"flush app rows": "Flushed 12 ranges.\n",
		"flush app nope": "flotilla: table \"nope\" does not exist in keyspace \"app\"\n",
	} {
		if output, _ := c.Nodes[0].Run(strings.Fields(arguments)...); output != want {
			t.Errorf("%s printed %q", arguments, output)
		}
	}
	if output, err := c.Nodes[2].Run("status"); err == nil || !strings.Contains(output, "no node serves at") {
		t.Errorf("status of a dead node: %v, %q", err, output)
	}
}

// The script behind `make run`, twice, as the second start finds the first one's data.
func TestRunShowsTheExample(t *testing.T) {
	t.Parallel()
	root, data, first := harness.Root(t), t.TempDir(), harness.Subnet(t)+".1"
	for range 2 {
		cmd := exec.Command(filepath.Join(root, "docs/examples/run.sh"), harness.Binary(t, ""), harness.Cqlsh(t), data)
		cmd.Env = append(os.Environ(), "FLOTILLA_LISTEN="+first, "TZ=UTC")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		squeezed := strings.Join(strings.Fields(string(output)), " ")
		for _, want := range []string{
			"Petrel | {'salt', 'timber'} | {length_m: 88.5, draught_m: 5.2}",
			"09:00:00.000000+0000 | 3.25 2026-03-20 06:00:00.000000+0000 | 5.80 (2 rows)",
			"1.10 | 5.80",
			"False | 1 | Petrel",
		} {
			if !strings.Contains(squeezed, want) {
				t.Fatalf("no %q in:\n%s", want, output)
			}
		}
	}
}
