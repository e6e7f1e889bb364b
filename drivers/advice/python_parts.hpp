#pragma once

#include <string_view>

// The fixed parts of the generated program. Whatever comes from the user's table stands in constants above them.
namespace sgdcast::advice::python {

constexpr std::string_view read_file = R"py(

def number(cell, decimal):
    """Also reads 1,234.5, $5, 5% and (5)."""
    if cell in NO_NUMBER:
        return np.nan
    if cell.lower() in ("false", "true"):
        return float(cell.lower() == "true")
    cell = cell.replace("," if decimal == "." else ".", "").replace(",", ".")
    digits = re.sub(r"[^0-9.eE+-]", "", re.sub("[\u2212\u2013]", "-", cell))
    sign = -1 if "(" in cell or digits.endswith("-") else 1
    return sign * float(digits.rstrip("-")) / (100 if "%" in cell else 1)


def read(path):
    """The rows of data, in the columns that are used."""
    text = re.sub(r"\r\r?\n|\r", "\n", read_bytes(path).decode(ENCODING, "replace")).lstrip("\ufeff").rstrip("\x1a")
    lines = text.split("\n")[FIRST_LINE - 1 :]
    if SEPARATOR == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=SEPARATOR, quotechar=QUOTE, skipinitialspace=True)
    rows, line = [], FIRST_LINE
    for cells in reader:
        cells = [cell.strip(BLANKS) for cell in cells]
        if any(cells) and line not in SKIPPED_LINES:
            rows.append(cells)
        line = FIRST_LINE + reader.line_num
    frame = {}
    for name, (place, decimal) in COLUMNS.items():
        cells = [row[place] if place < len(row) else "" for row in rows]
        frame[name] = [number(cell, decimal) if decimal else cell for cell in cells]
    return pd.DataFrame(frame)
)py";

constexpr std::string_view read_frame = R"py(

def read(frame):
    """The rows of data, in the columns that are used."""
    if frame is None:
        raise ValueError("this advice was for a data frame; pass the same frame to load")
    frame = pd.DataFrame(frame).dropna(how="all").reset_index(drop=True)
    frame = frame.drop([line - FIRST_LINE for line in SKIPPED_LINES]).reset_index(drop=True)
    columns = {}
    for name, (place, decimal) in COLUMNS.items():
        cells = frame.iloc[:, place]
        columns[name] = pd.to_numeric(cells.astype(object), errors="coerce") if decimal else labels(cells)
    return pd.DataFrame(columns)
)py";

constexpr std::string_view prepare = R"py(

def labels(cells):
    return cells.astype(object).where(cells.notna(), "").astype(str).str.strip(BLANKS)


def is_level(cells, level):
    if isinstance(level, str):
        return (labels(cells) == level).to_numpy(bool)
    return np.isclose(pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float), level, rtol=1e-15, atol=0)


def targets(frame):
    """What the model is trained to give: the place of the class, or the scaled number."""
    if CLASSES:
        return np.argmax([is_level(frame[TARGET], label) for label in CLASSES], axis=0)
    return (frame[TARGET].to_numpy(float) - TARGET_MEAN) / TARGET_DEVIATION


def held_out(frame):
    """A mask of the rows, picked by a hash of their numbers, and evenly from each class."""
    z = (frame.index.to_numpy(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    classes = targets(frame) if CLASSES else np.zeros(len(z))
    turn = np.full(len(z), np.inf)
    for label in np.unique(classes):
        own = np.flatnonzero(classes == label)
        turn[own[np.argsort(z[own])][:-1]] = (np.arange(len(own) - 1) + 0.5) / len(own)
    return np.isin(np.arange(len(z)), np.lexsort((z, turn))[: int(TEST_FRACTION * len(z) + 0.5)])


def load(path=DATA):
    """The training rows and the held-out rows. Rows with a missing value are in neither."""
    frame = read(path)
    for name, (_, decimal) in COLUMNS.items():
        frame[name] = frame[name].mask(frame[name].isin(MISSING_CODES if decimal else NO_TEXT))
    frame = frame.dropna()
    if len(frame) != ROWS:
        warnings.warn(f"the advice was for {ROWS} complete rows, but these data have {len(frame)}", stacklevel=2)
    held = held_out(frame)
    return frame[~held], frame[held]


def encode(frame):
    """The feature matrix, without an intercept."""
    frame = pd.DataFrame(frame).rename(columns=lambda name: str(name).strip(BLANKS))
    columns = [
        (frame[name].to_numpy(float) - mean) / deviation if level is None else is_level(frame[name], level)
        for name, level, mean, deviation in FEATURES
    ]
    return np.column_stack(columns).astype(float)
)py";

constexpr std::string_view batches = R"py(

def batches(rows, seed):
    """The rows of each update. Every epoch has a new shuffle, and keeps its short last batch."""
    random = np.random.default_rng(seed)
    orders = (random.permutation(rows) for _ in range(EPOCHS))
    return [order[first : first + BATCH_SIZE] for order in orders for first in range(0, rows, BATCH_SIZE)][:STEPS]
)py";

constexpr std::string_view fit_pytorch = R"py(

def fit(train, seed=0, learning_rate=LEARNING_RATE):
    x = torch.tensor(encode(train), dtype=torch.float32)
    y = {targets}
    model = torch.nn.Linear(x.shape[1], OUTPUTS)
    torch.nn.init.zeros_(model.weight)
    torch.nn.init.zeros_(model.bias)
    criterion = torch.nn.{loss}()
    optimizer = torch.optim.{optimizer}(model.parameters(), lr=learning_rate, {momentum}weight_decay=WEIGHT_DECAY)
    updates = batches(len(x), seed)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: 1 - t / len(updates))
    for rows in updates:
        optimizer.zero_grad()
        criterion(model(x[rows]), y[rows]).backward()
        optimizer.step()
        schedule.step()
    return model


def outputs(model, x):
    with torch.no_grad():
        return model(torch.tensor(x, dtype=torch.float32)).double().numpy()
)py";

constexpr std::string_view fit_keras = R"py(

def fit(train, seed=0, learning_rate=LEARNING_RATE):
    x, y = encode(train).astype("float32"), {targets}
    penalty = {penalty}
    layer = keras.layers.Dense(OUTPUTS, kernel_initializer="zeros", kernel_regularizer=penalty, bias_regularizer=penalty)
    model = keras.Sequential([keras.Input((x.shape[1],)), layer])
    updates = batches(len(x), seed)
    rate = keras.optimizers.schedules.PolynomialDecay(learning_rate, len(updates), end_learning_rate=0.0)
    model.compile(keras.optimizers.{optimizer}(rate, {options}), keras.losses.{loss})
    for rows in updates:
        model.train_on_batch(x[rows], y[rows])
    return model


def outputs(model, x):
    return np.asarray(model.predict(x.astype("float32"), verbose=0), float)
)py";

constexpr std::string_view fit_numpy = R"py(

def fit(train, seed=0, learning_rate=LEARNING_RATE):
    """The weights: a row for each feature and a last for the intercept, and a column for each output."""
    x = np.c_[encode(train), np.ones(len(train))]
    y = {targets}
    weights = np.zeros((x.shape[1], OUTPUTS))
    {state} = 0.0
    updates = batches(len(x), seed)
    for t, rows in enumerate(updates):
        rate = learning_rate * (1 - t / len(updates))
        gradient = x[rows].T @ ({errors}) / len(rows){penalty}
{step}
    return weights


def outputs(model, x):
    return x @ model[:-1] + model[-1]
)py";

constexpr std::string_view numpy_sgd = R"py(        buffer = MOMENTUM * buffer + gradient
        weights -= rate * buffer)py";

constexpr std::string_view numpy_adam = R"py(        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        weights -= rate * mean / (1 - 0.9 ** (t + 1)) / (np.sqrt(square / (1 - 0.999 ** (t + 1))) + 1e-8))py";

constexpr std::string_view fit_sklearn = R"py(

def fit(train, seed=0, learning_rate=LEARNING_RATE):
    model = {estimator}(
        loss="{loss}",
        penalty="l2" if WEIGHT_DECAY else None,
        alpha=WEIGHT_DECAY,
        learning_rate="constant",
        eta0=learning_rate,
        max_iter=EPOCHS,
        tol=None,
        average=EPOCHS * len(train) // 2 + 1,
        random_state=seed,
    )
    return model.fit(encode(train), targets(train))
)py";

constexpr std::string_view chances = R"py(

def chances(z):
    """One column for each class. A single output is the log odds of the second."""
    z = np.c_[np.zeros(len(z)), z] if OUTPUTS == 1 else z
    odds = np.exp(z - z.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
)py";

constexpr std::string_view finish_numbers = R"py(

def predict(model, frame):
    """Values in the target's units."""
    return TARGET_MEAN + TARGET_DEVIATION * {prediction}


if __name__ == "__main__":
    train, test = load()
    loss = np.mean((predict(fit(train), test) - test[TARGET].to_numpy(float)) ** 2)
    print("held-out mean squared error %.4g; the forecast was %.4g" % (loss, EXPECTED_LOSS))
)py";

constexpr std::string_view finish_classes = R"py(

def predict(model, frame):
    """The probability of each of CLASSES, in columns."""
    return {prediction}


if __name__ == "__main__":
    train, test = load()
    loss = -np.mean(np.log(predict(fit(train), test)[np.arange(len(test)), targets(test)]))
    print("held-out log loss %.4g; the forecast was %.4g" % (loss, EXPECTED_LOSS))
)py";

}  // namespace sgdcast::advice::python
