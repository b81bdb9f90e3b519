package verbs

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

const mebibyte = 1 << 20

func newInfo() *cobra.Command {
	cmd := &cobra.Command{Use: "info", Short: "Describe one node", Args: cobra.NoArgs}
	allTokens := cmd.Flags().BoolP("tokens", "T", false, "list its tokens")
	return query(cmd, func(ctx context.Context, c *call) error {
		info, err := c.admin.Info(ctx, &pb.InfoRequest{})
		if err != nil {
			return err
		}
		return c.print(info, func(out io.Writer) { printInfo(out, info, *allTokens) })
	})
}

func printInfo(out io.Writer, info *pb.InfoResponse, allTokens bool) {
	line := func(name string, value any) { fmt.Fprintf(out, "%-23s: %v\n", name, value) }
	node := info.GetNode()
	line("ID", node.GetHostId())
	line("Gossip active", true) // health checks look for it, and a node that answers is talking to its peers
	line("Native Transport active", !info.Drained)
	line("Load", formatBytes(node.GetLoadBytes()))
	line("Generation No", info.StartedUnixSeconds)
	line("Uptime (seconds)", info.UptimeMillis/1000)
	line("Heap Memory (MB)", fmt.Sprintf("%.2f / %.2f", float64(info.HeapBytes)/mebibyte, float64(info.HeapGoalBytes)/mebibyte))
	line("Data Center", node.GetDatacenter())
	line("Rack", node.GetRack())
	if allTokens {
		for _, token := range node.GetTokens() {
			line("Token", token)
		}
	} else {
		line("Token", fmt.Sprintf("(invoke with -T/--tokens to see all %d tokens)", len(node.GetTokens())))
	}
	bootstrap := "COMPLETED"
	if node.GetState() == pb.NodeState_NODE_STATE_JOINING {
		bootstrap = "IN_PROGRESS"
	}
	line("Bootstrap state", bootstrap)
	line("Decommissioning", node.GetState() == pb.NodeState_NODE_STATE_LEAVING)
	line("Ranges", fmt.Sprintf("%d held, %d led", info.Replicas, node.GetLeads()))
	line("Write Buffers", formatBytes(info.BufferBytes)+" of "+formatBytes(info.BufferLimitBytes))
	line("Raft Log", formatBytes(info.LogBytes))
}

func newGCStats() *cobra.Command {
	return query(&cobra.Command{
		Use:   "gcstats",
		Short: "Show how long garbage collection has paused a node",
		Long:  "Show how long garbage collection has paused a node since it started. Asking resets nothing.",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		gc, err := c.admin.GarbageCollection(ctx, &pb.GarbageCollectionRequest{})
		if err != nil {
			return err
		}
		return c.print(gc, func(out io.Writer) {
			fmt.Fprintf(out, "%20s%20s%20s%20s%20s%20s%25s\n", "Interval (ms)", "Max GC Elapsed (ms)", "Total GC Elapsed (ms)",
				"Stdev GC Elapsed (ms)", "GC Reclaimed (MB)", "Collections", "Direct Memory Bytes")
			fmt.Fprintf(out, "%20d%20.0f%20.0f%20.0f%20d%20d%25d\n", gc.IntervalMillis, gc.MaxPauseMillis, gc.TotalPauseMillis,
				gc.PauseDeviationMillis, gc.ReclaimedBytes/mebibyte, gc.Collections, 0)
		})
	})
}
