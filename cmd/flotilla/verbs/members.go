package verbs

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

const forceUsage = "go on even if only two nodes stay, which keep one replica of each range"

func newDecommission() *cobra.Command {
	var request pb.DecommissionRequest
	cmd := verb(&cobra.Command{
		Use:   "decommission",
		Short: "Move a node's data to the others, and take it out of the cluster",
		Long: "Move the replicas of the node that is asked to the other nodes, send its clients elsewhere, and take it\n" +
			"out of the cluster. The work goes on if this command is interrupted: run it again to follow it.",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		stream, err := c.admin.Decommission(ctx, &request)
		if err != nil {
			return err
		}
		left, err := follow(c, stream)
		if err != nil {
			return err
		}
		return c.say(left, "Decommissioned %s: the node may stop.", left.HostId)
	})
	cmd.Flags().BoolVarP(&request.Force, "force", "f", false, forceUsage)
	return cmd
}

func newRemoveNode() *cobra.Command {
	var request pb.RemoveNodeRequest
	cmd := verb(&cobra.Command{
		Use:   "removenode HOST_ID",
		Short: "Rebuild a dead node's replicas on the others, and take it out of the cluster",
		Long: "Rebuild a dead node's replicas on the other nodes, and take it out of the cluster. Ask any node that is up.\n" +
			"The work goes on if this command is interrupted: run it again to follow it.",
		Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, c *call) error {
		request.HostId = c.args[0]
		stream, err := c.admin.RemoveNode(ctx, &request)
		if err != nil {
			return err
		}
		removed, err := follow(c, stream)
		if err != nil {
			return err
		}
		return c.say(removed, "Removed %s.", removed.HostId)
	})
	cmd.Flags().BoolVarP(&request.Force, "force", "f", false, forceUsage)
	return cmd
}

func newRecover() *cobra.Command {
	var request pb.RecoverRequest
	cmd := verb(&cobra.Command{
		Use:   "recover [LOST_HOST_ID...]",
		Short: "Bring back ranges that have lost their majority, from their last replicas",
		Long: "Bring back each range that has lost its majority for good, and the metadata, from the latest replica that\n" +
			"survives. Writes that had reached only the lost nodes are lost, and those nodes can never return.\n" +
			"Name every node that is down. Without --accept-data-loss it only says what it would recover.",
	}, func(ctx context.Context, c *call) error {
		request.LostHostIds = c.args
		stream, err := c.admin.Recover(ctx, &request)
		if err != nil {
			return err
		}
		recovered, err := follow(c, stream)
		if err != nil {
			return err
		}
		var metadata string
		if recovered.Metadata {
			metadata = "the metadata and "
		}
		if err := c.say(recovered, "Recovered %s%s.", metadata, counted(len(recovered.Ranges), "range")); err != nil || len(recovered.LostRanges) == 0 {
			return err
		}
		return fmt.Errorf("no replica is left of the ranges %v: restore a backup into a new cluster", recovered.LostRanges)
	})
	cmd.Flags().BoolVar(&request.AcceptDataLoss, "accept-data-loss", false, "recover, though acknowledged writes may be lost")
	return cmd
}
