package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

var must = harness.Check

func statusOf(node *harness.Node) *pb.StatusResponse {
	status := new(pb.StatusResponse)
	node.JSON(status, "status")
	return status
}

func hostID(t *testing.T, node *harness.Node) string {
	t.Helper()
	for _, member := range statusOf(node).Nodes {
		if member.Address == node.Address+":9042" {
			return member.HostId
		}
	}
	t.Fatalf("%s does not list itself", node.Address)
	return ""
}

func awaitDown(t *testing.T, asked *harness.Node, nodes int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if down := slices.DeleteFunc(statusOf(asked).Nodes, (*pb.NodeStatus).GetUp); len(down) != nodes {
			return fmt.Errorf("down: %v", down)
		}
		return nil
	})
}

func ranges(node *harness.Node) []*pb.RangeStatus {
	var response pb.RangesResponse
	node.JSON(&response, "ranges")
	return response.Ranges
}

func splitEveryRange(node *harness.Node) {
	arguments := []string{"split"}
	for _, r := range ranges(node) {
		arguments = append(arguments, fmt.Sprint(r.Id))
	}
	node.Prints(fmt.Sprintf(`^The ring has %d ranges`, 2*(len(arguments)-1)), arguments...)
}

// awaitEqual waits for every replica to answer `flotilla verify`. A difference fails the test at once.
func awaitEqual(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		output, err := node.Run("verify")
		if strings.Contains(output, "differ") {
			t.Fatal(output)
		} else if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
}

// refusesToStart checks that a command fails with one line, which holds want.
func refusesToStart(t *testing.T, want string, arguments ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, harness.Binary(t, ""), arguments...).CombinedOutput()
	if err == nil || strings.Count(string(output), "\n") != 1 || !strings.Contains(string(output), want) {
		t.Errorf("%v: got %v and %q, want one line with %q", arguments, err, output, want)
	}
}

// errorCode returns -1 unless the error is a node's answer.
func errorCode(err error) int {
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok {
		return refusal.Code()
	}
	return -1
}
