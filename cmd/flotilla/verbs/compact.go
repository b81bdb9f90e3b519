package verbs

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newCompact() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact [KEYSPACE [TABLE...]]",
		Short: "Merge a node's rows, and return free space to the file system",
		Long: "Merge each table's rows on one node, dropping what is overwritten, expired or past its grace, and rewrite\n" +
			"the range files without their free space. Reads and writes go on. Nodes do both by themselves once it pays.",
	}
	flags := cmd.Flags()
	start := flags.Int64("start-token", 0, "only the ranges that hold this token or a later one")
	end := flags.Int64("end-token", 0, "only the ranges that hold this token or an earlier one")
	key := flags.String("partition", "", "only the range that holds this partition key of one table")
	flags.BoolP("split-output", "s", false, "has no effect: each range has its own file")
	files := flags.Bool("user-defined", false, "")
	cobra.CheckErr(flags.MarkHidden("user-defined"))
	cmd.MarkFlagsMutuallyExclusive("partition", "start-token")
	cmd.MarkFlagsMutuallyExclusive("partition", "end-token")
	return verb(cmd, func(ctx context.Context, c *call) error {
		if *files {
			return errors.New("there are no SSTable files to name: give a keyspace and its tables instead of --user-defined")
		}
		request := new(pb.CompactRequest)
		if len(c.args) > 0 {
			request.Keyspace, request.Tables = c.args[0], c.args[1:]
		}
		if flags.Changed("start-token") {
			request.StartToken = start
		}
		if flags.Changed("end-token") {
			request.EndToken = end
		}
		if flags.Changed("partition") {
			if len(request.Tables) != 1 {
				return errors.New("--partition needs a keyspace and one table")
			}
			found, err := c.admin.Endpoints(ctx, &pb.EndpointsRequest{Keyspace: request.Keyspace, Table: request.Tables[0], Key: *key})
			if err != nil {
				return err
			}
			request.StartToken, request.EndToken = &found.Token, &found.Token
		}
		stream, err := c.admin.Compact(ctx, request)
		if err != nil {
			return err
		}
		response, err := follow(c, stream)
		if err != nil {
			return err
		}
		return c.say(response, "Compacted %s from %s to %s.", counted(response.Ranges, "range"),
			formatBytes(response.BytesBefore), formatBytes(response.BytesAfter))
	})
}
