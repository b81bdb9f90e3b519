package verbs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"flotilla/cmd/flotilla/importer"
	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/certs"
)

const fromPasswordVariable = "FLOTILLA_FROM_PASSWORD"

func newImport() *cobra.Command {
	var (
		config importer.Config
		login  sourceLogin
	)
	cmd := verb(&cobra.Command{
		Use:   "import --from HOST [KEYSPACE | KEYSPACE.TABLE]...",
		Short: "Copy schema and rows from a running Cassandra, and verify the copy",
		Long: "Copy keyspaces, types, tables, indexes, views and rows from a running Cassandra, with their write times,\n" +
			"TTLs and counters. Then read both sides again and compare every cell. Cassandra is only read.\n" +
			"An import that is interrupted goes on where it stopped when it is run again.",
		Example: "  flotilla import --from 10.1.0.5\n" +
			"  flotilla import --from 10.1.0.5 --from-user reader --from-password-file reader.txt --from-tls-ca ca.pem shop",
	}, func(ctx context.Context, c *call) error {
		if err := login.load(&config.Source); err != nil {
			return err
		}
		config.Names, config.Target, config.Progress = c.args, c.conn, c.progress().show
		report, err := importer.Run(ctx, config)
		if err != nil {
			return err
		}
		return errors.Join(c.print(report, func(out io.Writer) { printImport(out, report) }), report.Failure())
	})
	flags := cmd.Flags()
	flags.Var(option.NewHosts(&config.Source.Hosts), "from", "some of Cassandra's nodes, as host or host:cql-port")
	login.addFlags(flags)
	flags.StringVar(&config.Source.Consistency, "from-consistency", "QUORUM", "the level at which to read Cassandra")
	flags.IntVar(&config.Parallel, "parallel", 8, "how many pages to read at once")
	flags.StringVar(&config.StatePath, "state", "flotilla-import.json", "the file that keeps the progress until the import succeeds")
	flags.BoolVar(&config.SkipVerify, "no-verify", false, "do not compare the copy, as when Cassandra still takes writes")
	flags.BoolVar(&config.OverwriteCounters, "overwrite-counters", false, "set counters to Cassandra's values in a table that already holds rows")
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	return cmd
}

// sourceLogin is the flags for the way into Cassandra.
type sourceLogin struct {
	user, passwordFile, authority, serverName string
	pair                                      certs.Pair
	tls                                       bool
}

func (l *sourceLogin) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.user, "from-user", option.DefaultUser, "the role to log in to Cassandra with")
	flags.StringVar(&l.passwordFile, "from-password-file", "", "a file with its password (or set "+fromPasswordVariable+")")
	flags.BoolVar(&l.tls, "from-tls", false, "use TLS to Cassandra, and trust this machine's authorities")
	flags.StringVar(&l.authority, "from-tls-ca", "", "use TLS to Cassandra, and trust the authorities in this PEM file")
	flags.StringVar(&l.serverName, "from-tls-name", "", "the name in Cassandra's certificates, if they lack the nodes' addresses")
	flags.StringVar(&l.pair.Cert, "from-tls-cert", "", "a PEM file with a certificate to show to Cassandra")
	flags.StringVar(&l.pair.Key, "from-tls-key", "", "a PEM file with its key")
}

func (l *sourceLogin) load(source *importer.SourceConfig) (err error) {
	source.User = l.user
	if source.Password, err = option.ReadPassword(l.passwordFile, fromPasswordVariable); err != nil {
		return err
	}
	if !l.tls && l.authority+l.serverName == "" && l.pair == (certs.Pair{}) {
		return nil
	}
	source.TLS = &tls.Config{ServerName: l.serverName}
	if l.authority != "" {
		if source.TLS.RootCAs, err = certs.ReadAuthorities(l.authority); err != nil {
			return err
		}
	}
	if l.pair != (certs.Pair{}) {
		source.TLS.Certificates, err = l.pair.Certificates()
	}
	return err
}

func printImport(out io.Writer, report *importer.Report) {
	fmt.Fprintln(out, "Table\tRows\tCopy")
	for _, table := range report.Tables {
		verdict := "not verified"
		if table.Differences > 0 {
			verdict = "differs in " + counted(table.Differences, "row")
		} else if table.Verified {
			verdict = "equal"
		}
		fmt.Fprintf(out, "%s\t%d\t%s\n", table.Name, table.Rows, verdict)
	}
	for _, table := range report.Tables {
		for _, example := range table.Examples {
			fmt.Fprintf(out, "In %s, %s.\n", table.Name, example)
		}
	}
	for _, left := range report.LeftOut {
		fmt.Fprintf(out, "Not carried: %s %s: %s\n", left.Kind, left.Name, left.Reason)
	}
	printLines(out, report.Notes)
}
