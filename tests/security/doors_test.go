package security

import (
	"context"
	"encoding/base64"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	_ "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	pb "flotilla/api/flotillav1"
	"flotilla/frontend/console"
	"flotilla/tests/harness"
)

// The grants that the entries below need. Two more values stand for needing less.
const (
	read, write      = "SELECT ON shop.carts", "MODIFY ON shop.carts"
	monitor, operate = "SELECT ON ALL MBEANS", "EXECUTE ON ALL MBEANS"
	anyRole, anyone  = "any role", "anyone"
	// operateOnce is operate, for a method that would end the test. It is only ever refused here.
	operateOnce = "operate, once"
	// several is operate and more, so no one grant opens the door. Package backup tests those that do.
	several = "several grants"
)

const (
	selectCarts = `{"cql": "SELECT * FROM shop.carts"}`
	cart        = `"keyspace": "shop", "table": "carts", "key": {"k": {"integer": 1}}`
	insertCart  = `{` + cart + `, "changes": [{"insert": {}}]}`
)

// entry is a valid request, in JSON, and what it needs.
type entry struct{ request, needs string }

var methods = map[string]entry{
	"flotilla.v1.AdminService.Status":            {`{}`, monitor},
	"flotilla.v1.AdminService.Ranges":            {`{}`, monitor},
	"flotilla.v1.AdminService.Info":              {`{}`, monitor},
	"flotilla.v1.AdminService.GarbageCollection": {`{}`, monitor},
	"flotilla.v1.AdminService.DescribeCluster":   {`{}`, monitor},
	"flotilla.v1.AdminService.TableStats":        {`{}`, monitor},
	"flotilla.v1.AdminService.CompactionStats":   {`{}`, monitor},
	"flotilla.v1.AdminService.Endpoints":         {`{"keyspace": "shop", "table": "carts", "key": "1"}`, monitor},
	"flotilla.v1.AdminService.Drain":             {`{}`, operateOnce},
	"flotilla.v1.AdminService.Split":             {`{}`, operate},
	"flotilla.v1.AdminService.Compact":           {`{}`, operate},
	"flotilla.v1.AdminService.Decommission":      {`{}`, operateOnce},
	"flotilla.v1.AdminService.RemoveNode":        {`{}`, operateOnce},
	"flotilla.v1.AdminService.Recover":           {`{}`, operateOnce},
	"flotilla.v1.AdminService.Flush":             {`{}`, operate},
	"flotilla.v1.AdminService.Verify":            {`{}`, operate},
	"flotilla.v1.BackupService.Backup":           {`{}`, several},
	"flotilla.v1.BackupService.BeginRestore":     {`{}`, several},
	"flotilla.v1.BackupService.FinishRestore":    {`{}`, several},
	"flotilla.v1.BackupService.Load":             {`{"tableId": 3}`, several},
	"flotilla.v1.BackupService.Export":           {`{"tableId": 3}`, several},
	"flotilla.v1.BackupService.Catalog":          {`{}`, operate},
	"flotilla.v1.BackupService.ListDropped":      {`{}`, operate},
	"flotilla.v1.BackupService.Undrop":           {`{}`, several},
	"flotilla.v1.BackupService.Discard":          {`{}`, several},
	"flotilla.v1.QueryService.Execute":           {selectCarts, read},
	"flotilla.v1.QueryService.StreamRows":        {selectCarts, read},
	"flotilla.v1.QueryService.Prepare":           {selectCarts, anyRole},
	"flotilla.v1.PartitionService.Read":          {`{` + cart + `}`, read},
	"flotilla.v1.PartitionService.Write":         {insertCart, write},
	"flotilla.v1.PartitionService.Stream":        {`{"operations": [{"write": ` + insertCart + `}]}`, write},
	"flotilla.v1.PartitionService.Ring":          {`{}`, anyRole},

	"grpc.health.v1.Health.Check": {`{}`, anyone},
	"grpc.health.v1.Health.List":  {`{}`, anyone},
	"grpc.health.v1.Health.Watch": {`{}`, anyone},

	"grpc.reflection.v1.ServerReflection.ServerReflectionInfo":      {`{"listServices": ""}`, anyRole},
	"grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo": {`{"listServices": ""}`, anyRole},
}

var routes = map[string]entry{
	"GET /":             {"", anyone},
	"GET /livez":        {"", anyone},
	"GET /readyz":       {"", anyone},
	"GET /metrics":      {"", monitor},
	"GET /api/cluster":  {"", monitor},
	"GET /api/activity": {"", monitor},
	"GET /api/session":  {"", anyRole},
	"GET /api/schema":   {"", anyRole},
	"POST /api/query":   {`{"statement": "SELECT * FROM shop.carts"}`, read},
}

var verbs = map[string]string{"status": monitor, "flush": operate, "verify": operate}

// caller makes one request, as ann unless password is empty.
type caller func(password string) codes.Code

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:"+password))
}

func asAnn(ctx context.Context, password string) context.Context {
	if password == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", basic(password))
}

func TestEveryDoor(t *testing.T) {
	cluster := harness.StartSecure(t, harness.Options{Nodes: 1})
	node := cluster.Nodes[0]
	admin := cluster.Connect(harness.AdminUser, harness.AdminPassword, node.Address)
	harness.Exec(t, admin, shop...)
	conn := harness.Dial(t, node.Address+":9043", grpc.WithTransportCredentials(credentials.NewTLS(cluster.TLS())))
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: cluster.TLS()}}
	defer web.CloseIdleConnections()

	type door struct {
		name, needs string
		call        caller
	}
	var doors []door
	for _, method := range servedMethods(t, conn) {
		e, listed := methods[string(method.FullName())]
		if !listed {
			t.Fatalf("add %s to methods", method.FullName())
		}
		doors = append(doors, door{string(method.FullName()), e.needs, callMethod(t, conn, method, e.request)})
	}
	for _, route := range console.Routes {
		name := route.Method + " " + route.Path
		e, listed := routes[name]
		if !listed {
			t.Fatalf("add %s to routes", name)
		}
		doors = append(doors, door{name, e.needs, callRoute(t, web, route.Method, "https://"+node.Address+":9044"+route.Path, e.request)})
	}
	for verb, needs := range verbs {
		doors = append(doors, door{"flotilla " + verb, needs, callVerb(cluster, verb)})
	}
	if want := len(methods) + len(routes) + len(verbs); len(doors) != want {
		t.Fatalf("found %d doors, and the tables have %d", len(doors), want)
	}

	// Each round asks all doors at once, as every wrong password waits a second.
	round := func(what, password string, want func(needs string) codes.Code) {
		var calls sync.WaitGroup
		for _, d := range doors {
			if d.needs == operateOnce && what == operate {
				continue
			}
			calls.Go(func() {
				expected := want(d.needs)
				if d.needs == anyone {
					expected = codes.OK
				}
				if got := d.call(password); got != expected {
					t.Errorf("%s with %s: got %v, want %v", d.name, what, got, expected)
				}
			})
		}
		calls.Wait()
	}
	unauthenticated := func(string) codes.Code { return codes.Unauthenticated }
	only := func(grant string) func(string) codes.Code {
		return func(needs string) codes.Code {
			if needs == grant || needs == anyRole {
				return codes.OK
			}
			return codes.PermissionDenied
		}
	}
	round("no login", "", unauthenticated)
	round("a wrong password", "mistaken", unauthenticated)
	round("no rights", userPassword, only(anyRole))
	for _, grant := range []string{read, write, monitor, operate} {
		harness.Exec(t, admin, "GRANT "+grant+" TO ann")
		round(grant, userPassword, only(grant))
		harness.Exec(t, admin, "REVOKE "+grant+" FROM ann")
	}

	stream, err := pb.NewPartitionServiceClient(conn).Stream(asAnn(t.Context(), userPassword))
	check(t, err)
	request := new(pb.StreamRequest)
	check(t, protojson.Unmarshal([]byte(methods["flotilla.v1.PartitionService.Stream"].request), request))
	for _, step := range []struct {
		change string
		want   codes.Code
	}{
		{"GRANT " + write + " TO ann", codes.OK}, {"REVOKE " + write + " FROM ann", codes.PermissionDenied},
		{"GRANT " + write + " TO ann", codes.OK}, {"DROP ROLE ann", codes.PermissionDenied},
	} {
		harness.Exec(t, admin, step.change)
		check(t, stream.Send(request))
		response, err := stream.Recv()
		check(t, err)
		if got := codes.Code(response.Results[0].GetError().GetCode()); got != step.want {
			t.Errorf("an open stream after %s: got %v, want %v", step.change, got, step.want)
		}
	}
	round("a dropped role", userPassword, unauthenticated)
}

// servedMethods asks the node itself, so that no new service goes untested.
func servedMethods(t *testing.T, conn *grpc.ClientConn) (served []protoreflect.MethodDescriptor) {
	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(asAnn(t.Context(), userPassword))
	check(t, err)
	check(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	response, err := stream.Recv()
	check(t, err)
	for _, service := range response.GetListServicesResponse().GetService() {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))
		check(t, err)
		declared := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range declared.Len() {
			served = append(served, declared.Get(i))
		}
	}
	return served
}

// callMethod sends one message and receives one, which suits every kind of method.
func callMethod(t *testing.T, conn *grpc.ClientConn, method protoreflect.MethodDescriptor, text string) caller {
	request := dynamicpb.NewMessage(method.Input())
	check(t, protojson.Unmarshal([]byte(text), request))
	return func(password string) codes.Code {
		ctx, cancel := context.WithCancel(asAnn(t.Context(), password))
		defer cancel()
		path := "/" + string(method.Parent().FullName()) + "/" + string(method.Name())
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, path)
		if err != nil {
			return status.Code(err)
		}
		_, _ = stream.SendMsg(request), stream.CloseSend() // RecvMsg has the cause
		if method.Name() == "Stream" {
			response := new(pb.StreamResponse)
			if err := stream.RecvMsg(response); err != nil {
				return status.Code(err)
			}
			return codes.Code(response.Results[0].GetError().GetCode())
		}
		return status.Code(stream.RecvMsg(dynamicpb.NewMessage(method.Output())))
	}
}

func callRoute(t *testing.T, web *http.Client, method, url, body string) caller {
	return func(password string) codes.Code {
		request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		if password != "" {
			request.Header.Set("Authorization", basic(password))
		}
		response, err := web.Do(request)
		if err != nil {
			return codes.Unavailable
		}
		defer response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
			return codes.OK
		case http.StatusUnauthorized:
			return codes.Unauthenticated
		case http.StatusForbidden:
			return codes.PermissionDenied
		}
		return codes.Unknown
	}
}

func callVerb(cluster *harness.SecureCluster, verb string) caller {
	return func(password string) codes.Code {
		node := cluster.Nodes[0]
		command := exec.Command(node.Binary, verb, "-h", node.Address, "-u", "ann", "--tls-ca", cluster.Certs.Authority().Cert)
		command.Env = []string{"FLOTILLA_PASSWORD=" + password}
		switch output, err := command.CombinedOutput(); {
		case err == nil:
			return codes.OK
		case strings.Contains(string(output), "--password-file"):
			return codes.Unauthenticated
		case strings.Contains(string(output), "permission on <all mbeans>"):
			return codes.PermissionDenied
		}
		return codes.Unknown
	}
}
