package verbs

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

func awaitLeads(t *testing.T, node *harness.Node, want func(leads int32) bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		var info pb.InfoResponse
		if node.JSON(&info, "info"); !want(info.Node.Leads) {
			return fmt.Errorf("node %s leads %d ranges", node.Address, info.Node.Leads)
		}
		return nil
	})
}

func awaitCleanExit(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, node := range nodes {
		node.AwaitExit()
		if log := node.Log(); !strings.Contains(log, "msg=drained") || strings.Contains(log, "flotilla: ") {
			t.Errorf("node %s did not drain and stop cleanly", node.Address)
		}
	}
}

func httpStatus(t *testing.T, node *harness.Node, path string) int {
	response, err := http.Get("http://" + node.Address + ":9044" + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestDrain(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	leaving, staying := c.Nodes[0], harness.Connect(t, c.Nodes[1].Address)
	harness.Exec(t, staying, shop...)
	awaitLeads(t, leaving, func(leads int32) bool { return leads == 4 })

	// These clients never rest and never retry. An increment must be acknowledged, or not applied.
	var acknowledged, timedOut atomic.Int64
	var clients sync.WaitGroup
	session := harness.Connect(t, leaving.Address)
	for i := range 16 {
		clients.Go(func() {
			for {
				err := session.Query(`UPDATE shop.visits SET hits = hits + 1 WHERE site = ? AND day = '2024-06-14'`, fmt.Sprint(i)).Exec()
				if _, unknown := errors.AsType[*gocql.RequestErrWriteTimeout](err); unknown {
					timedOut.Add(1) // on a machine that is very busy
				} else if err == nil {
					acknowledged.Add(1)
				} else {
					return
				}
			}
		})
	}
	harness.Eventually(t, func() error {
		if acknowledged.Load() < 100 {
			return fmt.Errorf("only %d increments", acknowledged.Load())
		}
		return nil
	})
	leaving.Prints(`^Handing over leadership\nSending clients elsewhere\nFlushing\nDrained: the node may stop\.$`, "drain")
	clients.Wait()
	var applied int64
	if err := staying.Query(`SELECT sum(hits) FROM shop.visits`).Scan(&applied); err != nil || applied < acknowledged.Load() || applied > acknowledged.Load()+timedOut.Load() {
		t.Errorf("%d increments were acknowledged, and %d applied (%v)", acknowledged.Load(), applied, err)
	}

	leaving.Prints(`^Native Transport active: false$`, "info")
	awaitLeads(t, leaving, func(leads int32) bool { return leads == 0 })
	if socket, err := net.Dial("tcp", leaving.Address+":9042"); err == nil {
		socket.Close()
		t.Error("a drained node takes CQL connections")
	}
	if live, ready := httpStatus(t, leaving, "/livez"), httpStatus(t, leaving, "/readyz"); live != http.StatusOK || ready != http.StatusServiceUnavailable {
		t.Errorf("/livez says %d and /readyz %d", live, ready)
	}
	leaving.Signal(syscall.SIGTERM)
	awaitCleanExit(t, leaving)
	leaving.Start()
	awaitLeads(t, leaving, func(leads int32) bool { return leads == 4 })
}

func TestStoppingNeedsNoOtherNode(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	session := harness.Connect(t, c.Nodes[0].Address)
	harness.Exec(t, session, append(shop, `INSERT INTO shop.carts (k, v) VALUES (1, 'tea')`)...)
	harness.Close(session)
	for _, node := range c.Nodes {
		node.Signal(syscall.SIGTERM)
	}
	awaitCleanExit(t, c.Nodes...)

	c.StartAll()
	var v string
	session = harness.Connect(t, c.Nodes[0].Address)
	if err := session.Query(`SELECT v FROM shop.carts WHERE k = 1`).Scan(&v); err != nil || v != "tea" {
		t.Errorf("after the restart: %q, %v", v, err)
	}
	harness.Close(session)
	c.Nodes[1].Kill()
	c.Nodes[2].Signal(syscall.SIGSTOP)
	defer c.Nodes[2].Kill()
	c.Nodes[0].Signal(syscall.SIGTERM)
	awaitCleanExit(t, c.Nodes[0])
}
