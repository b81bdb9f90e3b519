// Package tests checks the project as a whole. Its folders hold the tests that need a running cluster.
package tests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"flotilla/tests/harness"
)

// mayImport is what each top-level folder may import of the others, as docs/architecture.md has it. Only tests may
// import tests, and nothing but they may import cmd.
var mayImport = map[string][]string{
	"api": nil,
	"cql": {"api/token"},
	// Values, rows and what evaluates them, but neither statements nor plans.
	"storage":   {"api", "cql/bulk", "cql/cqlerr", "cql/eval", "cql/partition", "cql/schema", "cql/types", "cql/vector"},
	"raftgroup": {"api"},
	"node":      {"api", "cql", "storage", "raftgroup", "frontend/cluster"},
	"frontend":  {"api", "cql"},
	"cmd":       {"api", "cql", "storage", "raftgroup", "node", "frontend"},
	"docs":      {"api/client", "api/flotillav1"},
	"tests":     {"api", "cql", "storage", "raftgroup", "node", "frontend", "cmd"},
}

// reserved names protocols and libraries, and the only folders that may import them.
var reserved = map[string][]string{
	"flotilla/api/flotillav1":                     {"api", "node", "frontend", "cmd", "docs", "tests"},
	"flotilla/api/client":                         {"cmd", "docs", "tests"},
	"flotilla/api/peerpb":                         {"node", "tests"},
	"flotilla/api/raftpb":                         {"raftgroup"},
	"github.com/hashicorp/raft":                   {"raftgroup"},
	"github.com/hashicorp/raft-boltdb":            {"raftgroup"},
	"go.etcd.io/bbolt":                            {"raftgroup", "storage/file", "tests"},
	"github.com/apache/cassandra-gocql-driver/v2": {"cmd", "tests"},
}

var (
	files   = []string{"os", "io/fs", "syscall", "golang.org/x/sys", "log"}
	network = []string{"net", "crypto/tls", "google.golang.org/grpc"}
	// The language does no I/O, and storage knows nothing of the network.
	mayNotImport = map[string][]string{"cql": slices.Concat(files, network), "storage": network}
)

// within tells whether a package is one of the folders, or lies under one.
func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

// allowed takes a package's folder in the module, and the path of one of its imports.
func allowed(folder, imported string) bool {
	layer, _, _ := strings.Cut(folder, "/")
	for path, users := range reserved {
		if within(imported, path) {
			return within(folder, users...)
		}
	}
	if own, ok := strings.CutPrefix(imported, "flotilla/"); ok {
		return within(own, layer) || within(own, mayImport[layer]...)
	}
	return imported == "net/netip" || !within(imported, mayNotImport[layer]...) // netip only parses and prints
}

// A package's own tests may import more.
func TestLayering(t *testing.T) {
	harness.DependOnSources(t)
	listing, err := exec.Command("go", "list", "-tags", "deploy,drivers,faults,profile",
		"-f", `{{.ImportPath}} {{join .Imports " "}}`, "flotilla/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		folder := strings.TrimPrefix(paths[0], "flotilla/")
		for _, imported := range paths[1:] {
			if !allowed(folder, imported) {
				t.Errorf("%s may not import %s", folder, imported)
			}
		}
	}
}

func TestLayeringCanFail(t *testing.T) {
	for _, pair := range [][2]string{
		{"storage", "flotilla/raftgroup"}, {"storage/run", "flotilla/cql/syntax"}, {"storage", "net"},
		{"cql/plan", "os"}, {"cql/types", "net/http"}, {"raftgroup", "flotilla/cql/types"},
		{"frontend/engine", "flotilla/node"}, {"node", "flotilla/frontend/engine"}, {"node", "github.com/hashicorp/raft"},
		{"cmd/flotilla", "flotilla/tests/harness"}, {"frontend/rpc", "flotilla/api/peerpb"}, {"unlisted", "flotilla/api/token"},
	} {
		if allowed(pair[0], pair[1]) {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
