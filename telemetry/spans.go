package telemetry

import (
	"context"
	"strings"
	"time"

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
	parentKey  = attribute.Key("flowfleet.run.parent_id")
	lostKey    = attribute.Key("flowfleet.run.taken_from")
	waitKey    = attribute.Key("flowfleet.run.waiting_for")
)

// A Tracer starts the fleet's spans.
type Tracer struct {
	tracer  trace.Tracer
	content bool
}

// NewTracer returns a tracer whose spans go to provider.
func NewTracer(provider trace.TracerProvider) Tracer {
	_, content := provider.(withContent)
	return Tracer{provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)), content}
}

// A Span is an operation under way.
type Span struct {
	span    trace.Span
	content bool
}

// start builds attributes only for a span that is recorded, so that tracing costs little when off.
func (t Tracer) start(ctx context.Context, name string, kind trace.SpanKind, attributes func() []attribute.KeyValue) (context.Context, Span) {
	ctx, span := t.tracer.Start(ctx, name, trace.WithSpanKind(kind))
	if span.IsRecording() {
		span.SetAttributes(attributes()...)
	}
	return ctx, Span{span, t.content}
}

// foreign makes a name that a caller, a model or a provider chose fit for a span.
func foreign(name string) string { return clean(name, 256) }

// clean cuts text short and makes it valid UTF-8, or else it would fail the export of a whole batch.
func clean(text string, maxBytes int) string {
	if len(text) > maxBytes {
		return strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Recording reports whether anyone will see the span.
func (s Span) Recording() bool { return s.span.IsRecording() }

// End ends the span. A non-empty errorType marks it as failed; it is a code and never a message,
// which could quote a prompt.
func (s Span) End(errorType string) {
	if errorType = foreign(errorType); errorType != "" {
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
			semconv.MessagingDestinationTemplate("fleet.api.{tenant}.submit"),
			semconv.MessagingMessageID(foreign(runID)),
			tenantKey.String(foreign(tenant)),
			runIDKey.String(foreign(runID)),
		}
	})
	return ensureTrace(ctx), span
}

// Dequeued records a run's time in its pool's queue, which ends now.
func (t Tracer) Dequeued(ctx context.Context, pool, runID string, accepted time.Time) {
	now := time.Now()
	began := now.Add(-max(now.Sub(accepted), 0)) // another machine's clock may be ahead
	_, span := t.tracer.Start(ctx, "receive "+pool, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(began), trace.WithAttributes(
		semconv.MessagingSystemKey.String("nats"),
		semconv.MessagingOperationName("receive"),
		semconv.MessagingOperationTypeReceive,
		semconv.MessagingDestinationName(pool),
		semconv.MessagingMessageID(runID),
		runIDKey.String(runID),
	))
	span.End(trace.WithTimestamp(now))
}

// An Attempt is one worker's part of a run.
type Attempt struct {
	Tenant, RunID, Session, Worker, Agent, Provider, Model string
	Number                                                 int
	// ParentRunID is set for a subagent, and TakenFrom after the loss of a worker.
	ParentRunID, TakenFrom string
}

// InvokeAgent starts the span of an attempt.
func (t Tracer) InvokeAgent(ctx context.Context, a Attempt) (context.Context, Span) {
	return t.start(ctx, "invoke_agent "+a.Agent, trace.SpanKindInternal, func() []attribute.KeyValue {
		attributes := []attribute.KeyValue{
			semconv.GenAIOperationNameInvokeAgent,
			semconv.GenAIConversationID(foreign(a.Session)),
			semconv.GenAIAgentName(a.Agent),
			semconv.GenAIProviderNameKey.String(a.Provider),
			semconv.GenAIRequestModel(a.Model),
			tenantKey.String(a.Tenant),
			runIDKey.String(a.RunID),
			workerKey.String(a.Worker),
			attemptKey.Int(a.Number),
		}
		if a.ParentRunID != "" {
			attributes = append(attributes, parentKey.String(a.ParentRunID))
		}
		if a.TakenFrom != "" {
			attributes = append(attributes, lostKey.String(a.TakenFrom))
		}
		return attributes
	})
}

// Link points to the span of another context.
func (s Span) Link(ctx context.Context) { s.span.AddLink(trace.LinkFromContext(ctx)) }

// Parked notes what the run waits for.
func (s Span) Parked(waitingFor string) { s.span.SetAttributes(waitKey.String(waitingFor)) }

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
			semconv.GenAIResponseModel(foreign(model)),
			semconv.GenAIResponseFinishReasons(foreign(finishReason)),
			semconv.GenAIUsageInputTokens(inputTokens),
			semconv.GenAIUsageOutputTokens(outputTokens),
		)
	}
}

// ExecuteTool starts the span of a tool call.
func (t Tracer) ExecuteTool(ctx context.Context, name, callID string) (context.Context, Span) {
	return t.start(ctx, "execute_tool "+name, trace.SpanKindInternal, func() []attribute.KeyValue {
		return []attribute.KeyValue{semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIToolCallID(foreign(callID))}
	})
}
