package verbs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newStatus() *cobra.Command {
	return nodeList(&cobra.Command{Use: "status [KEYSPACE]", Short: "List the cluster's nodes"}, (*printer).printStatus)
}

func newRing() *cobra.Command {
	return nodeList(&cobra.Command{Use: "ring [KEYSPACE]", Short: "List the tokens that drivers route by"}, (*printer).printRing)
}

// nodeList is a verb that prints a section for each datacenter.
func nodeList(cmd *cobra.Command, section func(p *printer, out io.Writer, datacenter string, nodes []*pb.NodeStatus)) *cobra.Command {
	cmd.Long = cmd.Short + ". Keyspaces share their ranges, so naming one changes nothing."
	cmd.Args = cobra.MaximumNArgs(1)
	resolve := addResolveFlag(cmd.Flags())
	return query(cmd, func(ctx context.Context, c *call) error {
		c.resolve = *resolve
		cluster, err := c.admin.Status(ctx, &pb.StatusRequest{})
		if err != nil {
			return err
		}
		return c.print(cluster, func(out io.Writer) {
			nodes := byDatacenter(cluster.Nodes)
			for _, datacenter := range slices.Sorted(maps.Keys(nodes)) {
				section(&c.printer, out, datacenter, nodes[datacenter])
			}
			if cluster.LeaderlessRanges > 0 {
				fmt.Fprintf(out, "%d of %d ranges have no leader, and refuse writes.\n", cluster.LeaderlessRanges, cluster.Ranges)
			}
		})
	})
}

func byDatacenter(nodes []*pb.NodeStatus) map[string][]*pb.NodeStatus {
	grouped := map[string][]*pb.NodeStatus{}
	for _, node := range nodes {
		grouped[node.Datacenter] = append(grouped[node.Datacenter], node)
	}
	return grouped
}

// describeNode returns nodetool's words for a node.
func describeNode(node *pb.NodeStatus) (status, state, load string) {
	status, state, load = "Down", "Normal", "?"
	if node.Up {
		status = "Up"
	}
	switch node.State {
	case pb.NodeState_NODE_STATE_JOINING:
		state = "Joining"
	case pb.NodeState_NODE_STATE_LEAVING:
		state = "Leaving"
	}
	if node.LoadBytes != nil {
		load = formatBytes(*node.LoadBytes)
	}
	return status, state, load
}

// printStatus adds a last column to nodetool's.
func (p *printer) printStatus(out io.Writer, datacenter string, nodes []*pb.NodeStatus) {
	title := "Datacenter: " + datacenter
	fmt.Fprintf(out, "%s\n%s\nStatus=Up/Down\n|/ State=Normal/Leaving/Joining/Moving\n", title, strings.Repeat("=", len(title)))
	fmt.Fprintln(out, "--\tAddress\tLoad\tTokens\tOwns (effective)\tHost ID\tRack\tLeads")
	for _, node := range nodes {
		status, state, load := describeNode(node)
		fmt.Fprintf(out, "%.1s%.1s\t%s\t%s\t%d\t%.1f%%\t%s\t%s\t%d\n", status, state, p.name(node.Address),
			load, len(node.Tokens), 100*node.Owns, node.HostId, node.Rack, node.Leads)
	}
	fmt.Fprintln(out)
}

func (p *printer) printRing(out io.Writer, datacenter string, nodes []*pb.NodeStatus) {
	type line struct {
		token int64
		node  string
	}
	var lines []line
	for _, node := range nodes {
		status, state, load := describeNode(node)
		cells := fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%.2f%%", p.name(node.Address), node.Rack, status, state, load, 100*node.Owns)
		for _, token := range node.Tokens {
			lines = append(lines, line{token, cells})
		}
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(a.token, b.token) })
	fmt.Fprintf(out, "\nDatacenter: %s\n==========\nAddress\tRack\tStatus\tState\tLoad\tOwns\tToken\n", datacenter)
	if len(lines) > 1 { // the ring begins where it ends
		fmt.Fprintf(out, "\t\t\t\t\t\t%d\n", lines[len(lines)-1].token)
	}
	for _, l := range lines {
		fmt.Fprintf(out, "%s\t%d\n", l.node, l.token)
	}
	fmt.Fprintln(out)
}
