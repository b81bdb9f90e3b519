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
	"flotilla/cql/schema"
	"flotilla/frontend/system"
)

func newDescribeCluster() *cobra.Command {
	return query(&cobra.Command{
		Use:   "describecluster",
		Short: "Show the cluster's name, schema versions, datacenters and keyspaces",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		described, err := c.admin.DescribeCluster(ctx, &pb.DescribeClusterRequest{})
		if err != nil {
			return err
		}
		return c.print(described, func(out io.Writer) {
			fmt.Fprintf(out, "Cluster Information:\n"+tab+"Name: %s\n", described.ClusterName)
			fmt.Fprintf(out, tab+"Partitioner: org.apache.cassandra.dht.%s\n", system.Partitioner)
			c.printSchemaVersions(out, described.Nodes)
			printNodeCounts(out, described.Nodes)
			printKeyspaces(out, described.Keyspaces)
		})
	})
}

func (p *printer) printSchemaVersions(out io.Writer, nodes []*pb.NodeStatus) {
	holders := map[string][]string{}
	for _, node := range nodes {
		version := cmp.Or(node.SchemaVersion, "UNREACHABLE")
		holders[version] = append(holders[version], p.name(node.Address))
	}
	fmt.Fprintln(out, tab+"Schema versions:")
	for _, version := range slices.Sorted(maps.Keys(holders)) {
		fmt.Fprintf(out, tab+tab+"%s: [%s]\n\n", version, strings.Join(holders[version], ", "))
	}
}

func countNodes(nodes []*pb.NodeStatus) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		status, state, _ := describeNode(node)
		counts[status]++
		counts[state]++
	}
	return counts
}

func printNodeCounts(out io.Writer, nodes []*pb.NodeStatus) {
	all := countNodes(nodes)
	fmt.Fprintf(out, "Stats for all nodes:\n"+tab+"Live: %d\n"+tab+"Joining: %d\n"+tab+"Moving: 0\n"+tab+"Leaving: %d\n"+tab+"Unreachable: %d\n",
		all["Up"], all["Joining"], all["Leaving"], all["Down"])
	fmt.Fprintln(out, "\nData Centers: ")
	grouped := byDatacenter(nodes)
	for _, name := range slices.Sorted(maps.Keys(grouped)) {
		fmt.Fprintf(out, tab+"%s #Nodes: %d #Down: %d\n", name, len(grouped[name]), countNodes(grouped[name])["Down"])
	}
}

func printKeyspaces(out io.Writer, keyspaces []*pb.KeyspaceReplication) {
	fmt.Fprintln(out, "\nKeyspaces:")
	for _, keyspace := range keyspaces {
		var settings []string
		for _, name := range slices.Sorted(maps.Keys(keyspace.Replication)) {
			if name != "class" {
				settings = append(settings, name+"="+keyspace.Replication[name])
			}
		}
		fmt.Fprintf(out, tab+"%s -> Replication class: %s {%s}\n", keyspace.Name,
			strings.TrimPrefix(keyspace.Replication["class"], schema.StrategyPackage), strings.Join(settings, ", "))
	}
}
