// Package verbs is the commands that administer a running cluster. Each calls one node's gRPC admin service, and
// prints the answer in nodetool's layout, which scripts parse, or as JSON. The work itself is the node's.
package verbs

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"flotilla/api/client"
	pb "flotilla/api/flotillav1"
	"flotilla/cmd/flotilla/option"
)

// All returns every verb.
func All() []*cobra.Command {
	return []*cobra.Command{
		newBackup(),
		newCleanup(),
		newCompact(),
		newCompactionStats(),
		newDecommission(),
		newDescribeCluster(),
		newDrain(),
		newFlush(),
		newGCStats(),
		newGetEndpoints(),
		newImport(),
		newInfo(),
		newRanges(),
		newRecover(),
		newRefreshSizeEstimates(),
		newRemoveNode(),
		newRepair(),
		newRestore(),
		newRing(),
		newSplit(),
		newStatus(),
		newTableStats(),
		newUndrop(),
		newVerify(),
	}
}

// call is one run of a verb.
type call struct {
	printer
	args []string
	// address is the node's gRPC port.
	address string
	login   client.Options
	conn    *grpc.ClientConn
	admin   pb.AdminServiceClient
}

type action func(context.Context, *call) error

// A paused node accepts the connection and never answers.
const queryTimeout = 10 * time.Second

// query is verb, for one that only looks and so has a time limit.
func query(cmd *cobra.Command, act action) *cobra.Command {
	return verb(cmd, func(ctx context.Context, c *call) error {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		return act(ctx, c)
	})
}

// verb gives cmd the flags that all verbs share, connects, and puts gRPC's errors into words.
func verb(cmd *cobra.Command, act action) *cobra.Command {
	var (
		c     call
		host  string
		port  uint16
		login option.Login
	)
	flags := cmd.Flags()
	login.AddFlags(flags)
	flags.StringVarP(&host, "host", "h", "127.0.0.1", "the node to ask, as host or host:grpc-port")
	flags.Uint16Var(&port, "grpc-port", option.GRPCPort, "its port, unless --host has one")
	flags.BoolVar(&c.json, "json", false, "print the answer as JSON")
	flags.BoolVar(&c.withPorts, "print-port", false, "print each node's CQL port, even the default one")
	flags.Bool("help", false, "help for "+cmd.Name())
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		c.args, c.address, c.out, c.log = args, option.WithPort(host, port), cmd.OutOrStdout(), cmd.ErrOrStderr()
		if c.login, err = login.Load(); err != nil {
			return err
		}
		if c.conn, err = c.dial(); err != nil {
			return err
		}
		defer c.conn.Close()
		c.admin = pb.NewAdminServiceClient(c.conn)
		return c.explain(act(cmd.Context(), &c))
	}
	return cmd
}

// dial connects to the node with the verb's login.
func (c *call) dial() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if c.login.TLS != nil {
		transport = credentials.NewTLS(c.login.TLS)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}
	if c.login.User != "" {
		secret := base64.StdEncoding.EncodeToString([]byte(c.login.User + ":" + c.login.Password))
		options = append(options, grpc.WithPerRPCCredentials(basicLogin(secret)))
	}
	return grpc.NewClient("passthrough:///"+c.address, options...)
}

// explain takes Unavailable to mean that the connection failed. A node that refuses says FailedPrecondition.
func (c *call) explain(err error) error {
	switch failure := status.Convert(err); failure.Code() {
	case codes.OK:
		return nil
	case codes.Unavailable:
		if c.login.TLS != nil {
			return fmt.Errorf("no node serves at %s with TLS: %s", c.address, failure.Message())
		}
		// A port that wants TLS just hangs up on a client without it.
		return fmt.Errorf("no node serves at %s, or it wants --tls-ca: %s", c.address, failure.Message())
	case codes.DeadlineExceeded:
		return fmt.Errorf("the node at %s did not answer in time: %s", c.address, failure.Message())
	case codes.Unauthenticated:
		return fmt.Errorf("%s (log in with --user, and --password-file or %s)", failure.Message(), option.PasswordVariable)
	default:
		return errors.New(failure.Message())
	}
}

// basicLogin is name:password in base64.
type basicLogin string

func (b basicLogin) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Basic " + string(b)}, nil
}

func (basicLogin) RequireTransportSecurity() bool { return false }
