"""From a graph of layers to hardware: schedules, HLS C++, Verilog, costs and simulators."""
