package jobkitotel_test

import (
	"context"
	"errors"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/x/jobkit"
	"github.com/x/jobkit/contrib/jobkitotel"
	"github.com/x/jobkit/jobkittest"
)

func ExampleMiddleware() {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	traced := jobkitotel.Middleware(jobkitotel.Options{TracerProvider: provider}) // for jobkit.Config.Middleware

	report := func(ctx context.Context, _ *jobkit.Task) error {
		_, span := provider.Tracer("shop").Start(ctx, "query")
		defer span.End()
		return errors.New("no data")
	}
	jobkittest.Call(context.Background(), traced(report), jobkittest.Input{Job: "report"})

	query, attempt := recorder.Ended()[0], recorder.Ended()[1]
	fmt.Println(attempt.Name(), attempt.Status().Code, attempt.Status().Description)
	fmt.Println(query.Name(), "is its child:", query.Parent().Equal(attempt.SpanContext()))
	// Output:
	// report Error no data
	// query is its child: true
}
