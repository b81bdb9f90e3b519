package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/certs"
)

func newCerts() *cobra.Command {
	var out string
	var hosts []string
	cmd := &cobra.Command{
		Use:   "certs --out DIR",
		Short: "Make the certificates for a cluster",
		Long: "Make an authority, a certificate that nodes show to clients, and one that they show each other.\n" +
			"On a folder that has an authority it renews the other two, and running nodes take them up.",
		Example: "  flotilla certs --out certs --hosts db.example.com,10.0.0.1,10.0.0.2,10.0.0.3",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			folder := certs.Folder(out)
			if len(hosts) == 0 {
				hosts = folder.Hosts()
			}
			if len(hosts) == 0 {
				hosts = []string{"localhost", "127.0.0.1", "127.0.0.2", "127.0.0.3"}
			}
			if err := folder.Issue(hosts); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Made certificates for %s.\n"+
				"  Nodes:   copy %s, and start them with --certs\n  Clients: trust %s\n  Keep %s off the nodes: only renewing needs it\n",
				strings.Join(hosts, ", "), out, folder.Authority().Cert, folder.Authority().Key)
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the folder to write to")
	cmd.Flags().Var(option.NewHosts(&hosts), "hosts",
		"every name and address by which clients reach the nodes (default: those of the earlier certificate, or of flotilla dev)")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}
