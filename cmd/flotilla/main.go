// Flotilla is a wide-column database that Cassandra's clients use unchanged. This command runs its nodes and
// administers them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"flotilla/cmd/flotilla/verbs"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills the process
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, errorPrefix+err.Error())
		os.Exit(1)
	}
}

const errorPrefix = "flotilla: "

func run(ctx context.Context) error {
	root := newRoot()
	args, err := verbs.Arguments(root, os.Args)
	if err != nil {
		return err
	}
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "flotilla",
		Short: "A Cassandra-compatible database on Raft",
		Long: "Flotilla is a wide-column database that cqlsh and Cassandra's drivers use unchanged.\n\n" +
			"Every flag is also an environment variable: --cql-port is FLOTILLA_CQL_PORT.",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.AddCommand(newDev(), newServe(), newCerts(), newStress(), newVersion())
	root.AddCommand(verbs.All()...)
	return root
}

// readEnvironment fills the flags that the command line left out.
func readEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "FLOTILLA_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// A file of variables that was saved on Windows ends each value with a carriage return.
		if value := strings.TrimSpace(os.Getenv(name)); value != "" && !flag.Changed {
			if err := flags.Set(flag.Name, value); err != nil {
				failure = errors.Join(failure, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return failure
}
