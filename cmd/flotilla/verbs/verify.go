package verbs

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newVerify() *cobra.Command {
	return verb(&cobra.Command{
		Use:   "verify",
		Short: "Check that the replicas of every range are equal",
		Long: "Have the replicas of each range, and of the metadata, hash their content at one index of their log,\n" +
			"while the cluster goes on serving. The command fails if any differ, or if one does not answer.\n" +
			"Hashing reads every row, so it also finds damaged files, which are then rebuilt.",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		response, err := c.admin.Verify(ctx, &pb.VerifyRequest{})
		if err != nil {
			return err
		}
		failed := slices.DeleteFunc(slices.Clone(response.Verdicts), (*pb.Verdict).GetEqual)
		if len(failed) == 0 {
			return c.say(response, "The replicas of all %d ranges, and of the metadata, are equal.", len(response.Verdicts)-1)
		}
		if err := c.print(response, func(out io.Writer) {
			for _, verdict := range failed {
				c.printFailure(out, verdict)
			}
		}); err != nil {
			return err
		}
		return fmt.Errorf("%d of %d checks failed", len(failed), len(response.Verdicts))
	})
}

func (p *printer) printFailure(out io.Writer, verdict *pb.Verdict) {
	name, finding := fmt.Sprint("Range ", verdict.Range), "not every replica answered"
	if verdict.Range == 0 {
		name = "Metadata"
	}
	var hashes []string
	var lines strings.Builder
	for _, replica := range verdict.Replicas {
		answer := replica.Error
		if answer == "" {
			answer = fmt.Sprintf("index %d, rows %016x, state %016x", replica.Index, replica.Rows, replica.State)
			hashes = append(hashes, answer)
		}
		fmt.Fprintf(&lines, "  %s\t%s\n", p.name(replica.Address), answer)
	}
	if len(slices.Compact(hashes)) > 1 {
		finding = "the replicas differ"
	}
	fmt.Fprintf(out, "%s: %s\n%s", name, finding, &lines)
}
