package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last version with the GenAI conventions
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/flowfleet/flowfleet"

// The attributes that no convention covers.
const (
	tenantKey  = attribute.Key("flowfleet.tenant")
	runIDKey   = attribute.Key("flowfleet.run.id")
	attemptKey = attribute.Key("flowfleet.run.attempt")
	statusKey  = attribute.Key("flowfleet.run.status")
	reasonKey  = attribute.Key("flowfleet.run.terminate_reason")
	workerKey  = attribute.Key("flowfleet.worker.id")
)

// A Tracer starts the fleet's spans.
type Tracer struct{ tracer trace.Tracer }

// NewTracer returns a tracer whose spans go to provider.
func NewTracer(provider trace.TracerProvider) Tracer {
	return Tracer{provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))}
}

// A Span is an operation under way.
type Span struct{ span trace.Span }

// start builds attributes only for a span that is recorded, so that tracing costs little when off.
func (t Tracer) start(ctx context.Context, name string, kind trace.SpanKind, attributes func() []attribute.KeyValue) (context.Context, Span) {
	ctx, span := t.tracer.Start(ctx, name, trace.WithSpanKind(kind))
	if span.IsRecording() {
		span.SetAttributes(attributes()...)
	}
	return ctx, Span{span}
}

// End ends the span. A non-empty errorType marks it as failed; it is a code and never a message,
// which could quote a prompt.
func (s Span) End(errorType string) {
	if errorType != "" {
		s.span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
		s.span.SetStatus(codes.Error, errorType)
	}
	s.span.End()
}

// Submit starts the span of accepting a request. The context that it returns always has a trace.
func (t Tracer) Submit(ctx context.Context, tenant, runID string) (context.Context, Span) {
	ctx, span := t.start(ctx, "submit", trace.SpanKindProducer, func() []attribute.KeyValue {
		return []attribute.KeyValue{
			semconv.MessagingSystemKey.String("nats"),
			semconv.MessagingOperationName("submit"),
			semconv.MessagingOperationTypeSend,
			tenantKey.String(tenant),
			runIDKey.String(runID),
		}
	})
	return ensureTrace(ctx), span
}

// An Attempt is one worker's part of a run.
type Attempt struct {
	Tenant, RunID, Worker, Agent, Provider, Model string
	Number                                        int
}

// InvokeAgent starts the span of an attempt.
func (t Tracer) InvokeAgent(ctx context.Context, a Attempt) (context.Context, Span) {
	return t.start(ctx, "invoke_agent "+a.Agent, trace.SpanKindInternal, func() []attribute.KeyValue {
		return []attribute.KeyValue{
			semconv.GenAIOperationNameInvokeAgent,
			semconv.GenAIAgentName(a.Agent),
			semconv.GenAIProviderNameKey.String(a.Provider),
			semconv.GenAIRequestModel(a.Model),
			tenantKey.String(a.Tenant),
			runIDKey.String(a.RunID),
			workerKey.String(a.Worker),
			attemptKey.Int(a.Number),
		}
	})
}

// Ended notes how the run ended.
func (s Span) Ended(status, reason string) {
	s.span.SetAttributes(statusKey.String(status), reasonKey.String(reason))
}

// Chat starts the span of a model call. A maxTokens of zero means none.
func (t Tracer) Chat(ctx context.Context, provider, model string, maxTokens int) (context.Context, Span) {
	return t.start(ctx, "chat "+model, trace.SpanKindClient, func() []attribute.KeyValue {
		attributes := []attribute.KeyValue{
			semconv.GenAIOperationNameChat,
			semconv.GenAIProviderNameKey.String(provider),
			semconv.GenAIRequestModel(model),
			semconv.GenAIRequestStream(true),
		}
		if maxTokens > 0 {
			attributes = append(attributes, semconv.GenAIRequestMaxTokens(maxTokens))
		}
		return attributes
	})
}

// Replied notes a model's reply. By the convention, inputTokens includes cached ones.
func (s Span) Replied(model, finishReason string, inputTokens, outputTokens int) {
	if s.span.IsRecording() {
		s.span.SetAttributes(
			semconv.GenAIResponseModel(model),
			semconv.GenAIResponseFinishReasons(finishReason),
			semconv.GenAIUsageInputTokens(inputTokens),
			semconv.GenAIUsageOutputTokens(outputTokens),
		)
	}
}

// ExecuteTool starts the span of a tool call.
func (t Tracer) ExecuteTool(ctx context.Context, name, callID string) (context.Context, Span) {
	return t.start(ctx, "execute_tool "+name, trace.SpanKindInternal, func() []attribute.KeyValue {
		return []attribute.KeyValue{semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIToolCallID(callID)}
	})
}
