package node

import (
	"context"

	"flotilla/api/peerpb"
	"flotilla/cql/schema"
	"flotilla/node/coordinator"
	"flotilla/node/link"
	"flotilla/node/meta"
)

// dispatcher hands other nodes' calls to this node's replicas.
type dispatcher struct{ node *Node }

func (d dispatcher) Serve(call link.Call, to link.Replier) {
	if r := d.node.replicas.get(call.Group); r != nil {
		r.Serve(call, to)
	} else if call.Group == coordinator.MetadataGroup {
		meta.Replica{Group: d.node.metaGroup}.Serve(call, to)
	} else {
		to.Reply(call.ID, link.Redirect, nil)
	}
}

// nodeService answers other nodes' questions about this one.
type nodeService struct {
	peerpb.UnimplementedNodeServiceServer
	node *Node
}

func (s nodeService) AwaitSchema(ctx context.Context, request *peerpb.AwaitSchemaRequest) (*peerpb.AwaitSchemaResponse, error) {
	return &peerpb.AwaitSchemaResponse{}, s.node.awaitSchema(ctx, schema.Version(request.Version))
}

func (s nodeService) Load(context.Context, *peerpb.LoadRequest) (*peerpb.LoadResponse, error) {
	return s.node.load(), nil
}

func (s nodeService) Activity(context.Context, *peerpb.ActivityRequest) (*peerpb.ActivityResponse, error) {
	return &peerpb.ActivityResponse{Report: s.node.ownActivity()}, nil
}
