package verbs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

const uuidPattern = `[0-9a-f-]{36}`

var shop = []string{
	`CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`,
	`CREATE TABLE shop.carts (k int PRIMARY KEY, v text)`,
	`CREATE TABLE shop.visits (site text, day date, hits counter, PRIMARY KEY ((site, day)))`,
}

func TestVerbsThatLook(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	node, session := c.Nodes[0], harness.Connect(t, c.Nodes[0].Address)
	self, all := regexp.QuoteMeta(node.Address), regexp.QuoteMeta(strings.Join(c.Addresses(), ", "))
	harness.Exec(t, session, shop...)
	for k := range 50 {
		harness.Exec(t, session, fmt.Sprintf(`INSERT INTO shop.carts (k, v) VALUES (%d, 'tea')`, k-1))
	}
	harness.Exec(t, session, `UPDATE shop.visits SET hits = hits + 1 WHERE site = 'a:b' AND day = '2024-06-14'`, `SELECT * FROM shop.carts`)

	node.Prints(`^Datacenter: datacenter1\n=+\nStatus=Up/Down\n.*\n--  Address +Load +Tokens +Owns \(effective\) +Host ID +Rack`, "status")
	node.Prints(`^UN  `+self+`:9042 +[\d.]+ .iB +4 +100.0% +`+uuidPattern+` +rack1`, "status", "shop", "--print-port")
	var cluster pb.StatusResponse
	if node.JSON(&cluster, "status"); len(cluster.Nodes) != 3 || !cluster.Nodes[2].Up {
		t.Errorf("status: %v", &cluster)
	}
	own := cluster.Nodes[0]
	node.Prints(`^Address +Rack +Status +State +Load +Owns +Token\n +-?\d+\n(\S+ +rack1 +Up +Normal .* 100.00% +-?\d+\n){12}`, "ring")
	node.Prints(fmt.Sprintf(`^%s .* %d$`, self, own.Tokens[0]), "ring")
	node.Prints(`^Range +End token +Size +Leader +Lag +Replicas\n(\d+ +-?\d+ .*, .*, .*\n){12}`, "ranges")

	node.Prints(`^ID {21}: `+own.HostId+`\nGossip active +: true\nNative Transport active: true\n`, "info")
	node.Prints(fmt.Sprintf(`^Token +: %d$`, own.Tokens[3]), "info", "-T")
	var info pb.InfoResponse
	if node.JSON(&info, "info"); info.Replicas != 12 || info.HeapBytes == 0 || info.BufferBytes == 0 {
		t.Errorf("info: %v", &info)
	}
	node.Prints(`^ +Interval \(ms\) Max GC Elapsed.*\n( +\d+){7}$`, "gcstats")

	var version string
	if err := session.Query(`SELECT schema_version FROM system.local`).Scan(&version); err != nil {
		t.Fatal(err)
	}
	node.Prints("^\tName: Flotilla\n.*Murmur3Partitioner\n\tSchema versions:\n\t\t"+version+`: \[`+all+`\]$`, "describecluster")
	node.Prints("^\tshop -> Replication class: SimpleStrategy {replication_factor=3}$", "describecluster")

	node.Prints("^Keyspace: shop\n\t\tTable: carts\n\t\tSSTable count: 0\n(.*\n)+\t\tNumber of partitions \\(estimate\\): 50\n", "tablestats", "shop.carts")
	node.Prints(`^Flushed 12 ranges\.$`, "flush", "shop", "carts")
	node.Prints(`Space used \(live\): [\d.]+ KiB\n(.*\n)+.*Memtable data size: 0.00 KiB`, "cfstats", "-H", "shop.carts")
	var tables pb.TableStatsResponse
	if node.JSON(&tables, "tablestats", "-i", "shop.carts", "system_traces"); len(tables.Tables) != 1 || tables.Tables[0].Table != "visits" || tables.Tables[0].Runs != 1 {
		t.Errorf("tablestats -i: %v", &tables)
	}
	node.Refuses(`table "cart" does not exist in keyspace "shop"`, "tablestats", "shop.cart")
	node.Prints(`^pending tasks +0\ncompactions completed +0$`, "compactionstats")

	for _, key := range []struct{ table, text, columns, where string }{
		{"carts", "7", "k", "k = 7"},
		{"visits", `a\:b:2024-06-14`, "site, day", "site = 'a:b' AND day = '2024-06-14'"},
	} {
		var found pb.EndpointsResponse
		var token int64
		node.JSON(&found, "getendpoints", "shop", key.table, key.text)
		err := session.Query("SELECT token(" + key.columns + ") FROM shop." + key.table + " WHERE " + key.where).Scan(&token)
		if err != nil || found.Token != token || token <= found.Range.StartToken || token > found.Range.EndToken {
			t.Errorf("%s has the token %d (%v), and getendpoints says %v", key.text, token, err, &found)
		}
	}
	if listed := strings.Fields(node.Prints(self, "getendpoints", "shop", "carts", "7")); !slices.Equal(slices.Sorted(slices.Values(listed)), c.Addresses()) {
		t.Errorf("getendpoints: %v", listed)
	}
	node.Refuses(`type int from 'seven'`, "getendpoints", "shop", "carts", "seven")
	node.Refuses(`has 2 parts`, "getendpoints", "shop", "visits", "a")

	node.Prints(`^Nothing to repair`, "repair", "-full", "-pr", "-hosts", "elsewhere", "shop")
	node.Prints(`^Nothing to clean up`, "cleanup", "-j", "2", "shop", "carts")
	node.Prints(`"message": "Nothing to refresh`, "refreshsizeestimates", "--json")

	c.Nodes[2].Kill()
	node.Prints("^\t\tUNREACHABLE: \\["+regexp.QuoteMeta(c.Nodes[2].Address)+`\]$`, "describecluster")
	c.Nodes[2].Refuses(`no node serves at`, "repair")
}

func TestNodetoolsOptions(t *testing.T) {
	c := harness.StartSecure(t, harness.Options{Nodes: 1})
	node, folder := c.Nodes[0], t.TempDir()
	harness.Exec(t, c.Connect(harness.AdminUser, harness.AdminPassword, node.Address), shop...)
	nodetool, passwords := filepath.Join(folder, "nodetool"), filepath.Join(folder, "jmxremote.password")
	if err := os.Symlink(node.Binary, nodetool); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(passwords, []byte("\ufeff# roles\r\nmonitor other\r\ncassandra  "+harness.AdminPassword+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	login := []string{"-h", node.Address, "-pwf", passwords}
	for _, example := range []struct {
		args []string
		want string
	}{
		{[]string{"-Dcom.sun.jndi.rmiURLParsing=legacy", "-Xmx64m", "--ssl", "-h", node.Address, "-p", "7199", "-u", "cassandra", "-pw", harness.AdminPassword, "status"}, "\nUN  "},
		{slices.Concat([]string{"flush", "shop", "carts", "--port=9043"}, login), "Flushed 4 ranges"},
		{slices.Concat(login, []string{"-pp", "getendpoints", "--", "shop", "carts", "-1"}), node.Address + ":9042\n"},
		{slices.Concat(login, []string{"repair", "-pr", "-full", "-dc", "datacenter1"}), "Nothing to repair"},
		{slices.Concat(login, []string{"tablestats", "-F", "json", "shop"}), `"table": "visits"`},
		{slices.Concat(login, []string{"-u", "ann", "status"}), "no line for the role ann"},
		{[]string{"status", "-h"}, "-h needs a value"},
	} {
		cmd := exec.Command(nodetool, example.args...)
		cmd.Env = []string{"FLOTILLA_TLS_CA=" + c.Certs.Authority().Cert}
		if output, _ := cmd.CombinedOutput(); !strings.Contains(string(output), example.want) {
			t.Errorf("nodetool %v: want %q in:\n%s", example.args, example.want, output)
		}
	}
}
