#include "sweep/record.hpp"

#include <boost/crc.hpp>

namespace sgdcast {
namespace {

using Attributes = std::map<std::string, std::string>;

constexpr size_t bytes_per_number = 6;  // Six bytes make a whole number that a double holds exactly.

double checksum_of(View numbers) {
  boost::crc_32_type crc;
  crc.process_bytes(numbers.data(), numbers.size_bytes());
  return crc.checksum();
}

class Writer {
 public:
  void operator()(double value) { numbers_.push_back(value); }
  void operator()(size_t value) { numbers_.push_back(value); }
  void operator()(PointStatus status) { numbers_.push_back(static_cast<int>(status)); }

  void operator()(const std::string& text) {
    (*this)(text.size());
    for (size_t first = 0; first < text.size(); first += bytes_per_number) {
      double packed = 0;
      for (size_t i = std::min(first + bytes_per_number, text.size()); i-- > first;)
        packed = 256 * packed + static_cast<unsigned char>(text[i]);
      numbers_.push_back(packed);
    }
  }

  void operator()(const Attributes& attributes) {
    (*this)(attributes.size());
    for (const auto& [name, text] : attributes) {
      (*this)(name);
      (*this)(text);
    }
  }

  void values(const Variable& variable) {
    (*this)(variable.size());
    append(numbers_, variable.read(0, variable.size()));
  }

  template <class Item, class Transfer>
  void list(const std::vector<Item>& items, Transfer transfer) {
    (*this)(items.size());
    for (const Item& item : items) transfer(item);
  }

  Vector sealed() {
    numbers_[0] = numbers_.size() + 1;
    numbers_.push_back(checksum_of(numbers_));
    return std::move(numbers_);
  }

 private:
  Vector numbers_ = Vector(1);
};

class Reader {
 public:
  explicit Reader(View record) : rest_(record) { take(1); }

  void operator()(double& value) { value = take(1)[0]; }
  void operator()(size_t& value) { value = whole(0x1p48); }
  void operator()(PointStatus& status) { status = static_cast<PointStatus>(whole(2)); }

  void operator()(std::string& text) {
    text.resize(whole(bytes_per_number * rest_.size()));
    for (size_t i = 0, packed = 0; i < text.size(); ++i, packed /= 256) {
      if (i % bytes_per_number == 0) (*this)(packed);
      text[i] = static_cast<char>(packed % 256);
    }
  }

  void operator()(Attributes& attributes) {
    for (size_t left = whole(rest_.size()); left > 0; --left) {
      std::string name;
      (*this)(name);
      (*this)(attributes[name]);
    }
  }

  void values(Variable& variable) { append(variable.values, take(whole(rest_.size()))); }

  template <class Item, class Transfer>
  void list(std::vector<Item>& items, Transfer transfer) {
    for (size_t left = whole(rest_.size()); left > 0; --left) transfer(items.emplace_back());
  }

  static void require(bool holds) {
    if (!holds) throw InputError("the record of a point is damaged; run its sweep or shard again with --restart");
  }

 private:
  View take(size_t count) {
    require(count <= rest_.size());
    const View taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  size_t whole(double largest) {
    const double value = take(1)[0];
    require(value >= 0 && value <= largest);
    return static_cast<size_t>(value);
  }

  View rest_;
};

// One description serves both directions, so they cannot drift apart.
template <class Stream, class Outcome>
void transfer_point(Stream& stream, Outcome& outcome) {
  stream(outcome.point);
  stream(outcome.status);
  stream(outcome.error);
  stream(outcome.result.attributes);
  stream.list(outcome.result.warnings, [&](auto& warning) {
    stream(warning.code);
    stream(warning.text);
  });
  stream.list(outcome.result.groups, [&](auto& group) {
    stream(group.name);
    stream(group.seconds);
    stream(group.attributes);
    stream.list(group.variables, [&](auto& variable) {
      stream(variable.name);
      stream(variable.long_name);
      stream.list(variable.dimensions, std::ref(stream));
      stream.values(variable);
    });
  });
}

template <class Stream, class Header>
void transfer_header(Stream& stream, Header& header) {
  stream(header.identity);
  stream(header.resolved);
  stream.list(header.axes, [&](auto& axis) {
    stream(axis.key);
    stream.list(axis.values, std::ref(stream));
  });
  stream(header.first);
  stream(header.stride);
}

bool fills_its_dimensions(const Group& group, const Variable& variable) {
  double size = 1;
  for (const std::string& dimension : variable.dimensions) {
    const Variable* coordinate = group.find(dimension);
    if (coordinate == nullptr || !coordinate->is_coordinate()) return false;
    size *= coordinate->size();
  }
  return size == variable.size();
}

}  // namespace

Vector encode(const PointOutcome& outcome) {
  Writer writer;
  transfer_point(writer, outcome);
  return writer.sealed();
}

Vector encode(const SweepHeader& header) {
  Writer writer;
  transfer_header(writer, header);
  return writer.sealed();
}

PointOutcome decode_point(View record) {
  Reader reader(record);
  PointOutcome outcome;
  transfer_point(reader, outcome);
  for (const Group& group : outcome.result.groups) {
    for (const Variable& variable : group.variables) Reader::require(fills_its_dimensions(group, variable));
  }
  return outcome;
}

SweepHeader decode_header(View record) {
  Reader reader(record);
  SweepHeader header;
  transfer_header(reader, header);
  Reader::require(header.first < header.stride);
  return header;
}

Vector read_record(const Variable& records, size_t offset) {
  const size_t left = records.size() - offset;
  const double length = left > 0 ? records.read(offset, 1)[0] : 0;
  if (!(length >= 2 && length <= left)) return {};
  Vector record = records.read(offset, static_cast<size_t>(length));
  return record.back() == checksum_of(View(record).first(record.size() - 1)) ? std::move(record) : Vector();
}

size_t for_each_point(const Variable& records, const std::function<void(const PointOutcome&)>& visit) {
  size_t offset = read_record(records, 0).size();
  for (Vector record; !(record = read_record(records, offset)).empty(); offset += record.size())
    visit(decode_point(record));
  return offset;
}

}  // namespace sgdcast
