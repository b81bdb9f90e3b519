package verbs

import (
	"context"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newDrain() *cobra.Command {
	return verb(&cobra.Command{
		Use:   "drain",
		Short: "Make a node ready to stop",
		Long: "Hand a node's ranges to other leaders, send its CQL clients elsewhere, and flush it. It goes on\n" +
			"replicating, and serves CQL again only after a restart. SIGTERM does all this by itself.",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		stream, err := c.admin.Drain(ctx, &pb.DrainRequest{})
		if err != nil {
			return err
		}
		drained, err := follow(c, stream)
		if err != nil {
			return err
		}
		if drained.StillLeads > 0 {
			return c.say(drained, "Drained, but no other node could take over %d Raft groups: stopping this one interrupts them.", drained.StillLeads)
		}
		return c.say(drained, "Drained: the node may stop.")
	})
}
