"""Tables with further columns, and their worst case, through every way in."""

import json

import pyarrow.csv
import pytest

from markova_client import Client
from markova_service.command import solve as solve_command
from tests.service.support import (
    ARROW,
    ASYNC,
    PARQUET,
    answer,
    assert_fault,
    assert_values,
    created,
    encode,
    post_file,
    result_of,
    solve,
    store,
)

# At a price of 10, risk pays 10 or 0 and could cost 40, and safe pays 4.
TRIALS = "state,action,next_state,count,gain,spend\ns,risk,s,6,1,0\ns,risk,s,4,0,0\ns,risk,s,0,0,40\ns,safe,s,9,0.5,1\n"
FORMULA = {"measures": ["gain", "spend"], "constants": {"price": 10}, "reward": "price * gain - spend"}
IN_QUERY = FORMULA | {"constants": json.dumps(FORMULA["constants"])}
# The opponent moves 0.02 from the 10 to the -40.
DOUBT, WORST = {"l1": 0.04}, {"s": 2 * (6 - 0.02 * 50)}
RATES = "State;Action;Next state;Rate;Cost rate;Event cost;Crew\nup;run;down;1/10;0;5;0\ndown;fix;up;2;150,5;;3\n"


def table_of(text):
    return pyarrow.csv.read_csv(pyarrow.py_buffer(text.encode()))


def trials():
    return {"transitions": table_of(TRIALS).to_pylist(), **FORMULA}


def test_every_form_of_body_gives_the_same_worst_case(api):
    table, query = table_of(TRIALS), IN_QUERY | {"uncertainty": json.dumps(DOUBT)}
    for response in (
        solve(api, trials(), uncertainty=DOUBT),
        solve(api, {"transitions": table.to_pydict(), **FORMULA}, uncertainty=DOUBT),
        post_file(api, TRIALS, **query),
        post_file(api, TRIALS.replace("spend", "Total (€)"), columns="spend:Total (€)", **query),
        *(post_file(api, encode(form, table), form, **query) for form in (PARQUET, ARROW)),
    ):
        assert_values(response, WORST)
        result = answer(response)
        assert (result["nominal_start_value"], result["measures"]["gain"]["value"]) == pytest.approx((12, 1.2))


def test_a_stored_table_keeps_it_all_and_takes_other_constants(api):
    model = store(api, trials())
    summary = answer(api.get(f"/v1/models/{model['id']}"))
    assert (summary["measures"], "timed" in summary) == (["gain", "spend"], False)
    request = {"model": model | {"constants": {"price": 20}}, "discount": 0.5, "uncertainty": DOUBT}
    dearer = pytest.approx([2 * (12 - 0.02 * 60)])
    assert result_of(api, created(api.post("/v1/solve", json=request, headers=ASYNC)))["values"] == dearer
    assert dearer == answer(api.post("/v1/solve/batch", json={"requests": [request]}))["results"][0]["values"]
    assert answer(solve(api, model, uncertainty={"confidence": 0.9}))["policy"] == ["safe"]
    assert_fault(solve(api, model | {"constants": {"prize": 1}}), "'price'", pointer="/model/constants/prize")


def test_a_file_of_rates_is_stored_with_its_measures(api):
    sent = api.post("/v1/models", content=RATES, headers={"Content-Type": "text/csv"}, params={"measure_rates": "crew"})
    assert (sent.json()["measures"], sent.json()["timed"]) == (["crew"], True)
    result = answer(solve(api, {"id": created(sent, 201)}, discount=None, average=True))
    assert (result["values"][0], result["measures"]["crew"]["value"]) == pytest.approx((80.25 / 10.5, 1.5 / 10.5))


def test_intervals_are_stored_and_an_empty_end_is_the_probability(api):
    text = "state,action,next_state,probability,probability_low,probability_high,cost\n"
    text += "s,a,s,90%,1/2,,0\ns,a,s,10%,,20%,10\ns,a,s,0,,5%,100\n"
    model = {"id": created(api.post("/v1/models", content=text, headers={"Content-Type": "text/csv"}), 201)}
    assert_values(solve(api, model, uncertainty={"intervals": True}), {"s": 14})


def test_the_client_and_the_command(server, tmp_path, capsys):
    (path := tmp_path / "trials.csv").write_text(TRIALS)
    with Client(server.url) as client:
        for model in (path, table_of(TRIALS), table_of(TRIALS).to_pylist()):
            assert client.solve(model, discount=0.5, uncertainty=DOUBT, **FORMULA).values == pytest.approx(WORST)
        stored = client.store_model(path, **FORMULA)
        assert client.solve(stored, constants={"price": 20}, discount=0.5).values == pytest.approx({"s": 24})
    flags = ["--measures=gain,spend", f"--reward={FORMULA['reward']}", f"--constants={IN_QUERY['constants']}"]
    assert solve_command.run([str(path), *flags, "--discount=0.5", f"--uncertainty={json.dumps(DOUBT)}"]) == 0
    assert "10.000000, against 12.000000" in capsys.readouterr().err


def test_arrays_have_measures_and_a_worst_case(api):
    model = {"probabilities": [[[0.5, 0.5]], [[0, 1]]], "axes": "state,action,next_state", "rewards": [[3], [0]]}
    result = answer(solve(api, model | {"measures": {"on": [[1], [0]]}, "start": 0}, uncertainty={"relative": 1}))
    assert (result["start_value"], result["measures"]["on"]["value"]) == pytest.approx((3, 4 / 3))


@pytest.mark.parametrize(
    ("text", "query", "mention", "place"),
    [
        (TRIALS.replace("0,40", "0,"), IN_QUERY, "The spend is missing", {"line": 4}),
        (TRIALS.replace("spend", "outlay"), IN_QUERY, "columns=spend:HEADER", {"line": 1}),
        (TRIALS, IN_QUERY | {"reward": "gain gain"}, "", {"parameter": "reward"}),
        (TRIALS, IN_QUERY | {"uncertainty": "0.2"}, "must be an object", {"parameter": "uncertainty"}),
        (TRIALS, {"measures": "state"}, "meaning of its own", {"parameter": "measures"}),
        (TRIALS, {"columns": "probability:gain,cost:spend"}, "ignore_columns=count", {"line": 1}),
        (RATES.replace("Event cost", "Event cost ($)"), {}, "looks like 'event_cost'", {"line": 1}),
        (RATES.replace("Cost rate", "Cost"), {}, "'cost_rate' if", {"line": 1}),
    ],
)
def test_a_fault_in_a_file_has_its_place(api, text, query, mention, place):
    assert_fault(post_file(api, text, **query), mention, **place)


def test_a_header_that_only_resembles_a_new_column_is_listed(api):
    text = "state,action,next_state,reward,country,date,event\ns,a,s,1,Peru,2024-01-31,launch\n"
    assert answer(post_file(api, text))["ignored_columns"] == ["country", "date", "event"]
