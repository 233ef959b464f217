"""Calls the gateway with OpenAI's SDK. ../main_test.go has the model's script."""

import os
import unittest
import urllib.request

import openai
import pydantic

client = openai.OpenAI()
chat = client.chat.completions


def ask(prompt, model="agent/main"):
    return {"model": model, "messages": [{"role": "user", "content": prompt}]}


class Place(pydantic.BaseModel):
    city: str


class Gateway(unittest.TestCase):
    def test_models(self):
        self.assertEqual([model.id for model in client.models.list()], ["agent/main", "local:m"])
        self.assertEqual(client.models.retrieve("agent/main").id, "agent/main")

    def test_answer(self):
        answer = chat.create(**ask("hi"), frequency_penalty=1)
        self.assertEqual(answer.choices[0].message.content, "Hello, world.")
        self.assertEqual(answer.usage.completion_tokens, 10)
        self.assertIn("frequency_penalty", answer.fleet["warnings"][0])

    def test_streamed_tool_loop(self):
        for model in ("local:m", "agent/main"):
            request = ask("weather", model) | {"tools": [openai.pydantic_function_tool(Place, name="weather")]}
            with chat.stream(**request) as stream:
                reply = stream.get_final_completion().choices[0].message
            call = reply.tool_calls[0]
            self.assertEqual(call.function.parsed_arguments, Place(city="Oslo"))
            request["messages"] += [reply, {"role": "tool", "tool_call_id": call.id, "content": "sunny"}]
            with chat.stream(**request) as stream:
                self.assertEqual(stream.get_final_completion().choices[0].message.content, "It is sunny.")

    def test_structured_output(self):
        self.assertEqual(chat.parse(**ask("json"), response_format=Place).choices[0].message.parsed, Place(city="Oslo"))

    def test_refusals_are_typed(self):
        with self.assertRaises(openai.AuthenticationError):
            openai.OpenAI(api_key="wrong").models.list()
        with self.assertRaises(openai.NotFoundError):
            chat.create(**ask("hi", "gpt-4o"))
        with self.assertRaises(openai.BadRequestError) as caught:
            chat.create(**ask("hi"), n=2)
        self.assertEqual(caught.exception.param, "n")

    def test_withdrawn_text(self):
        text = ""
        with self.assertRaises(openai.APIError) as caught:
            for chunk in chat.create(**ask("break off"), stream=True):
                text += chunk.choices[0].delta.content or ""
                urllib.request.urlopen(os.environ["SEEN_URL"]).close()
        self.assertEqual((text, caught.exception.code), ("Draft 1", "answer_retracted"))

    def test_failure_is_not_retried(self):
        with self.assertRaisesRegex(openai.APIStatusError, "the model refuses"):
            chat.create(**ask("charge and fail"))

    def test_timeout_is_not_run_again(self):
        with self.assertRaises(openai.APIStatusError) as caught:
            chat.create(**ask("charge and hang"), timeout=5)
        self.assertEqual(caught.exception.code, "unsafe_retry")

    def test_idempotency_key(self):
        first, second = (chat.create(**ask("charge"), extra_headers={"Idempotency-Key": "order 7"}) for _ in range(2))
        self.assertEqual(first.id, second.id)


unittest.main()
