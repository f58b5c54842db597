"""The operations that only CUDA has, or in which it differs, on CPU values. They are as strict about types as it is."""

import torch

aten = torch.ops.aten


def _in_one_type(function):
    """The function computes in float32, and its results get the one type that all its tensors must have."""

    def strict(*arguments):
        dtypes = {argument.dtype for argument in arguments if torch.is_tensor(argument)}
        if len(dtypes) > 1:
            raise RuntimeError(f"{function.__name__} was given several types: {sorted(map(str, dtypes))}")
        results = function(*(argument.float() if torch.is_tensor(argument) else argument for argument in arguments))
        return tuple(None if result is None else result.to(*dtypes).contiguous() for result in results)

    return strict


def lstm_cell(from_input, from_hidden, old_cell):
    write, keep, candidate, read = (from_input + from_hidden).chunk(4, 1)
    gates = write, keep, candidate, read = write.sigmoid(), keep.sigmoid(), candidate.tanh(), read.sigmoid()
    cell = keep * old_cell + write * candidate
    return read * cell.tanh(), cell, torch.cat(gates, 1)


def lstm_cell_backward(to_hidden, to_cell, old_cell, cell, gates, has_bias):
    write, keep, candidate, read = gates.chunk(4, 1)
    to_hidden, to_cell = (torch.zeros_like(cell) if given is None else given for given in (to_hidden, to_cell))
    to_cell = to_cell + aten.tanh_backward(to_hidden * read, cell.tanh())
    to_gates = [
        aten.sigmoid_backward(to_cell * candidate, write),
        aten.sigmoid_backward(to_cell * old_cell, keep),
        aten.tanh_backward(to_cell * write, candidate),
        aten.sigmoid_backward(to_hidden * cell.tanh(), read),
    ]
    return torch.cat(to_gates, 1), to_cell * keep, None


def gru_cell(from_input, from_hidden, hidden):
    dim = hidden.size(1)
    reset, carry = (from_input + from_hidden)[:, : 2 * dim].sigmoid().chunk(2, 1)
    candidate = (from_input[:, -dim:] + reset * from_hidden[:, -dim:]).tanh()
    return candidate.lerp(hidden, carry), torch.cat([reset, carry, candidate, hidden, from_hidden[:, -dim:]], 1)


def gru_cell_backward(to_hidden, saved, has_bias):
    reset, carry, candidate, hidden, hidden_part = saved.chunk(5, 1)
    to_candidate = aten.tanh_backward(to_hidden * (1 - carry), candidate)
    to_gates = [
        aten.sigmoid_backward(to_candidate * hidden_part, reset),
        aten.sigmoid_backward(to_hidden * (hidden - candidate), carry),
    ]
    to_from_input, to_from_hidden = (torch.cat([*to_gates, last], 1) for last in (to_candidate, to_candidate * reset))
    return to_from_input, to_from_hidden, to_hidden * carry, None, None


def _widening(softmax):
    return lambda x, dim, half_to_float, **out: softmax(x.float() if half_to_float else x, dim, False, **out)


def _narrowing(backward):
    return lambda gradient, result, dim, dtype: backward(gradient, result, dim, gradient.dtype).to(dtype)


REPLACEMENTS = {
    aten._thnn_fused_lstm_cell.default: _in_one_type(lstm_cell),
    aten._thnn_fused_lstm_cell_backward_impl.default: _in_one_type(lstm_cell_backward),
    aten._thnn_fused_gru_cell.default: _in_one_type(gru_cell),
    aten._thnn_fused_gru_cell_backward.default: _in_one_type(gru_cell_backward),
    aten._softmax.default: _widening(aten._softmax.default),
    aten._log_softmax.default: _widening(aten._log_softmax.default),
    aten._softmax_backward_data.default: _narrowing(aten._softmax_backward_data.default),
    aten._log_softmax_backward_data.default: _narrowing(aten._log_softmax_backward_data.default),
}
