package verbs

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newRanges() *cobra.Command {
	return query(&cobra.Command{
		Use:   "ranges",
		Short: "List the ring's ranges, with their leaders, replicas, sizes and lag",
		Long: "List the ring's ranges. Each holds the tokens above the end of the one before, up to its own end.\n" +
			"Lag is the most committed log entries that one of its replicas lacks, or ? if the leader cannot tell.",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		response, err := c.admin.Ranges(ctx, &pb.RangesRequest{})
		if err != nil {
			return err
		}
		return c.print(response, func(out io.Writer) { c.printRanges(out, response.Ranges) })
	})
}

func (p *printer) printRanges(out io.Writer, ranges []*pb.RangeStatus) {
	fmt.Fprintln(out, "Range\tEnd token\tSize\tLeader\tLag\tReplicas")
	for _, r := range ranges {
		leader, lagKnown := "none", true
		var lag uint64
		var replicas []string
		for _, replica := range r.Replicas {
			name := p.name(replica.Address)
			if replica.HostId == r.Leader {
				leader = name
			}
			if !replica.Up {
				name += " (down)"
			}
			replicas = append(replicas, name)
			lag, lagKnown = max(lag, replica.GetLagEntries()), lagKnown && replica.LagEntries != nil
		}
		lagText := "?"
		if lagKnown {
			lagText = fmt.Sprint(lag)
		}
		fmt.Fprintf(out, "%d\t%d\t%s\t%s\t%s\t%s\n", r.Id, r.EndToken, formatBytes(r.DataBytes), leader, lagText, strings.Join(replicas, ", "))
	}
}

func newGetEndpoints() *cobra.Command {
	return query(&cobra.Command{
		Use:   "getendpoints KEYSPACE TABLE KEY",
		Short: "List the nodes that hold a partition",
		Long: "List the nodes that hold a partition, the preferred leader first. Colons separate the parts of a\n" +
			"compound key, and \\: is a colon within one. Put -- before a key that begins with a minus sign.",
		Example: "  flotilla getendpoints market ticks ACME:2024-06-14",
		Args:    cobra.ExactArgs(3),
	}, func(ctx context.Context, c *call) error {
		found, err := c.admin.Endpoints(ctx, &pb.EndpointsRequest{Keyspace: c.args[0], Table: c.args[1], Key: c.args[2]})
		if err != nil {
			return err
		}
		return c.print(found, func(out io.Writer) {
			for _, replica := range found.GetRange().GetReplicas() {
				fmt.Fprintln(out, c.name(replica.Address))
			}
		})
	})
}
