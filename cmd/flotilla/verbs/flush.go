package verbs

import (
	"context"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newFlush() *cobra.Command {
	return verb(&cobra.Command{
		Use:   "flush [KEYSPACE [TABLE...]]",
		Short: "Write a node's buffered rows to its range files",
		Long: "Write a node's buffered rows to its range files. Tables share their ranges, so all are flushed.\n" +
			"Durability never needs this: a write is in the Raft log before it is acknowledged.",
	}, func(ctx context.Context, c *call) error {
		request := new(pb.FlushRequest)
		if len(c.args) > 0 {
			request.Keyspace, request.Tables = c.args[0], c.args[1:]
		}
		response, err := c.admin.Flush(ctx, request)
		if err != nil {
			return err
		}
		return c.say(response, "Flushed %s.", counted(response.Ranges, "range"))
	})
}
