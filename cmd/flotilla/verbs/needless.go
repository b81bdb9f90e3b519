package verbs

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	pb "flotilla/api/flotillav1"
)

func newRepair() *cobra.Command {
	return needless("repair", "Nothing to repair: replicas apply one log and cannot drift. \"flotilla verify\" compares them.")
}

func newCleanup() *cobra.Command {
	return needless("cleanup", "Nothing to clean up: a node deletes a range's file when the range moves away.")
}

func newRefreshSizeEstimates() *cobra.Command {
	return needless("refreshsizeestimates", "Nothing to refresh: system.size_estimates is worked out whenever it is read.")
}

// needless is a verb that old cron jobs call. It succeeds if the node answers, whatever options it is given.
func needless(name, why string) *cobra.Command {
	return query(&cobra.Command{
		Use:         name,
		Short:       "Do nothing, for scripts that were written for Cassandra",
		Long:        why,
		Annotations: map[string]string{ignoresOptions: ""},
	}, func(ctx context.Context, c *call) error {
		if _, err := c.admin.Info(ctx, &pb.InfoRequest{}); err != nil {
			return err
		}
		return c.say(map[string]string{"message": why}, "%s", why)
	})
}

const ignoresOptions = "ignores-options"

// ownOptions returns those arguments that are cmd's flags or their values.
func ownOptions(cmd *cobra.Command, args []string) (own []string) {
	for i := 0; i < len(args); i++ {
		if flag, inline := lookUp(cmd, args[i]); flag != nil {
			own = append(own, args[i])
			if flag.NoOptDefVal == "" && !inline && i+1 < len(args) {
				i++
				own = append(own, args[i])
			}
		}
	}
	return own
}

// lookUp returns the flag that an argument names, if any, and whether the argument holds its value too.
func lookUp(cmd *cobra.Command, arg string) (flag *pflag.Flag, inline bool) {
	name, _, inline := strings.Cut(arg, "=")
	if long, ok := strings.CutPrefix(name, "--"); ok {
		return cmd.Flags().Lookup(long), inline
	}
	if len(name) == 2 && name[0] == '-' {
		return cmd.Flags().ShorthandLookup(name[1:]), inline
	}
	return nil, false
}
