package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"flotilla/frontend/system"
)

// release is set by the linker in archives and images.
var release string

// version falls back on what the Go tool took from the checkout.
func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version, and the Cassandra release that it reports to clients",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Scripts take the second line from nodetool.
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Flotilla %s, %s, %s/%s\nReleaseVersion: %s\n",
				version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, system.ReleaseVersion)
			return err
		},
	}
}
