// Package transfer is the node's side of backup, restore, undrop and import: the gRPC BackupService. It checks
// rights and rows. What comes back under which name is package shelf's to say, and files are the command line's.
package transfer

import (
	"context"
	"encoding/json"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/shelf"
	"flotilla/frontend/access"
	"flotilla/frontend/cluster"
	"flotilla/frontend/grpcerr"
)

// Cluster is what the service needs of a node.
type Cluster interface {
	cluster.Partitions
	cluster.Catalog
	cluster.Topology
	Captures() cluster.Captures
}

type service struct {
	pb.UnimplementedBackupServiceServer
	cluster Cluster
	gate    *access.Gate
	// loading has a place for each block under way, from all streams.
	loading chan struct{}
}

// NewService returns the service, for a server that has the gate's options.
func NewService(c Cluster, gate *access.Gate) pb.BackupServiceServer {
	return &service{cluster: c, gate: gate, loading: make(chan struct{}, blocksAtOnce)}
}

func (s *service) Backup(request *pb.BackupRequest, stream pb.BackupService_BackupServer) error {
	ctx := stream.Context()
	// Before anything is held back, and again on the catalog that counts.
	if _, err := s.choose(ctx, s.cluster.Schema(), request); err != nil {
		return grpcerr.From(err)
	}
	begin := func(moment cluster.Moment) ([]*schema.Table, error) {
		source, err := s.choose(ctx, moment.Catalog, request)
		if err != nil {
			return nil, err
		}
		header := &pb.BackupHeader{ClusterName: s.cluster.ClusterName(), CapturedMicros: int64(moment.Time), Ranges: int32(moment.Ranges)}
		if header.Catalog, err = json.Marshal(source); err != nil {
			return nil, err
		}
		return shelf.Stored(source), stream.Send(&pb.BackupResponse{Header: header})
	}
	return grpcerr.From(s.cluster.Captures().Capture(ctx, begin, func(block cluster.Block) error {
		return stream.Send(&pb.BackupResponse{TableId: uint32(block.Table), Block: block.Data, Rows: block.Rows, RangeDone: block.Data == nil})
	}))
}

func (s *service) choose(ctx context.Context, catalog *schema.Catalog, request *pb.BackupRequest) (*schema.Catalog, error) {
	source, err := shelf.Select(catalog, request.Names, !request.NoRoles)
	if err != nil {
		return nil, err
	}
	var needs []access.Need
	for _, table := range shelf.Stored(source) {
		needs = append(needs, access.Read(table))
	}
	if source.HasRoles() {
		needs = append(needs, access.ReadRoles)
	}
	return source, s.gate.Caller(ctx).CheckAll(needs)
}

func (s *service) Export(request *pb.ExportRequest, stream pb.BackupService_ExportServer) error {
	table := s.cluster.Schema().TableByID(schema.TableID(request.TableId))
	if table == nil {
		return grpcerr.From(errTableGone)
	}
	if err := s.gate.Caller(stream.Context()).Check(access.Read(table)); err != nil {
		return grpcerr.From(err)
	}
	span := token.Span{Start: token.Token(request.Start), End: token.Token(request.End)}
	return grpcerr.From(s.cluster.Captures().Export(stream.Context(), table, span, func(block cluster.Block) error {
		if block.Data == nil {
			return nil
		}
		return stream.Send(&pb.ExportResponse{Block: block.Data})
	}))
}

var errTableGone = cqlerr.Invalidf("the table was dropped or truncated meanwhile, or another restore of it has begun")

func (s *service) Catalog(context.Context, *pb.CatalogRequest) (*pb.CatalogResponse, error) {
	source, err := shelf.Select(s.cluster.Schema(), nil, false)
	response := new(pb.CatalogResponse)
	if err == nil {
		response.Catalog, err = json.Marshal(source)
	}
	return response, grpcerr.From(err)
}
