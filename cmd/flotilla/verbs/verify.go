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
			"Hashing reads every row, so it also finds damaged files, which are then rebuilt.\n" +
			"Then compare each materialized view with its table.",
		Args: cobra.NoArgs,
	}, func(ctx context.Context, c *call) error {
		response, err := c.admin.Verify(ctx, &pb.VerifyRequest{})
		if err != nil {
			return err
		}
		unequal := slices.DeleteFunc(slices.Clone(response.Verdicts), (*pb.Verdict).GetEqual)
		failed := len(unequal)
		for _, view := range response.Views {
			if view.Error != "" {
				failed++
			}
		}
		if err := c.print(response, func(out io.Writer) {
			if len(unequal) == 0 {
				fmt.Fprintf(out, "The replicas of all %d ranges, and of the metadata, are equal.\n", len(response.Verdicts)-1)
			}
			for _, verdict := range unequal {
				c.printFailure(out, verdict)
			}
			for _, view := range response.Views {
				printView(out, view)
			}
		}); err != nil || failed == 0 {
			return err
		}
		return fmt.Errorf("%d of %d checks failed", failed, len(response.Verdicts)+len(response.Views))
	})
}

func printView(out io.Writer, verdict *pb.ViewVerdict) {
	switch name := verdict.Keyspace + "." + verdict.View; {
	case verdict.Error != "":
		fmt.Fprintf(out, "View %s: %s\n", name, verdict.Error)
	case verdict.Skipped != "":
		fmt.Fprintf(out, "View %s was not compared, as %s.\n", name, verdict.Skipped)
	default:
		fmt.Fprintf(out, "View %s equals its table, with %s.\n", name, counted(verdict.Rows, "row"))
	}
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
