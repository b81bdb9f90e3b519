package node

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/cql/schema"
)

// Admin returns the node's admin service.
func (n *Node) Admin() flotillav1.AdminServiceServer { return adminService{node: n} }

type adminService struct {
	flotillav1.UnimplementedAdminServiceServer
	node *Node
}

func refusal(format string, arguments ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, arguments...)
}

const reportEvery = 250 * time.Millisecond

// reporting runs work, and calls report now and then until it ends.
func reporting(work func() error, report func()) error {
	done, ticker := make(chan error, 1), time.NewTicker(reportEvery)
	defer ticker.Stop()
	go func() { done <- work() }()
	for {
		report()
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
	}
}

// checkNames fails unless the keyspace and each of the tables exist.
func checkNames(catalog *schema.Catalog, keyspace string, tables ...string) error {
	if catalog.Keyspace(keyspace) == nil {
		if schema.IsSystemKeyspace(keyspace) {
			return status.Errorf(codes.NotFound, "keyspace %q is made up when it is read, and stores no rows", keyspace)
		}
		return status.Errorf(codes.NotFound, "keyspace %q does not exist", keyspace)
	}
	for _, table := range tables {
		if catalog.Table(keyspace, table) == nil {
			return status.Errorf(codes.NotFound, "table %q does not exist in keyspace %q", table, keyspace)
		}
	}
	return nil
}
