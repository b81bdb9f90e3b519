package verbs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newSplit() *cobra.Command {
	request := new(pb.SplitRequest)
	cmd := &cobra.Command{
		Use:   "split [RANGE...]",
		Short: "Split ranges in the middle of their data, or at tokens",
		Long: "Split each range in the middle of its data, or split at each --token. Reads and writes go on.\n" +
			"A range splits by itself above --split-size. Ranges never merge again, and few are faster than many.",
		Example: "  flotilla split 7\n  flotilla split --token=-4611686018427387904",
	}
	cmd.Flags().Int64SliceVar(&request.Tokens, "token", nil, "a token at which a range should end")
	return verb(cmd, func(ctx context.Context, c *call) error {
		for _, arg := range c.args {
			id, err := strconv.ParseUint(arg, 10, 64)
			if err != nil {
				return fmt.Errorf("%q is not a range's number: flotilla ranges lists them", arg)
			}
			request.Ranges = append(request.Ranges, id)
		}
		if len(request.Ranges)+len(request.Tokens) == 0 {
			return errors.New("name a range to split, as flotilla ranges lists them, or a --token")
		}
		stream, err := c.admin.Split(ctx, request)
		if err != nil {
			return err
		}
		response, err := follow(c, stream)
		if err != nil {
			return err
		}
		return c.print(response, func(out io.Writer) {
			for _, r := range response.Made {
				fmt.Fprintf(out, "Range %d took the tokens (%d, %d] from range %d.\n", r.Id, r.StartToken, r.EndToken, r.Parent)
			}
			fmt.Fprintf(out, "The ring has %d ranges.\n", response.Ranges)
		})
	})
}
