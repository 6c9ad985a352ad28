// Sends the word of ENTRIES that each element's code addresses.
module leeboard_table #(
    parameter integer PE        = 2,
    parameter integer IN_BITS   = 4,
    parameter integer OUT_BITS  = 4,
    parameter integer QUEUE     = 5,
    parameter         RAM_STYLE = "auto",
    parameter         ENTRIES   = ""
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [ PE*IN_BITS-1:0] in_data,
    input  wire                   in_valid,
    output wire                   in_ready,
    output wire [PE*OUT_BITS-1:0] out_data,
    output wire                   out_valid,
    input  wire                   out_ready,
    output wire                   busy
);
  reg  [            2:0] valid;
  reg  [ PE*IN_BITS-1:0] codes;
  reg  [PE*OUT_BITS-1:0] result;
  wire [PE*OUT_BITS-1:0] found;
  wire take = in_valid && in_ready;

  always @(posedge clk) begin
    valid  <= rst ? 3'b0 : {valid[1:0], take};
    result <= found;
    if (take) codes <= in_data;
  end

  genvar p;
  generate
    for (p = 0; p < PE; p = p + 1) begin : lane
      leeboard_rom #(
          .WIDTH(OUT_BITS), .WORDS(1 << IN_BITS), .RAM_STYLE(RAM_STYLE), .FILE(ENTRIES)
      ) copy (
          .clk(clk), .read(valid[0]), .address(codes[p*IN_BITS+:IN_BITS]),
          .data(found[p*OUT_BITS+:OUT_BITS]));
    end
  endgenerate

  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(in_ready), .reserve(take), .push(valid[2]), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
