// Holds exactly DEPTH beats. When it is empty a beat passes straight through, so even one slot
// keeps the full rate. `in_ready` depends on registers alone, except at DEPTH 0, which is a wire.
module leeboard_fifo #(
    parameter integer WIDTH     = 8,
    parameter integer DEPTH     = 2,
    parameter [0:0]   CLOCKED   = DEPTH > 64,  // read the memory with a clock, as block RAM needs
    parameter         RAM_STYLE = "auto"
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy
);
  wire unused = &{clk, rst, CLOCKED, RAM_STYLE};
  assign busy = 1'b0;

  generate
    if (DEPTH == 0) begin : through
      assign {out_data, out_valid, in_ready} = {in_data, in_valid, out_ready};
    end else begin : buffered
      localparam integer COUNT_BITS = $clog2(DEPTH + 1);
      localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;

      (* ram_style = RAM_STYLE *) reg [WIDTH-1:0] slots[0:DEPTH-1];
      reg [COUNT_BITS-1:0] count;
      wire [ADDRESS_BITS-1:0] tail;
      wire [WIDTH-1:0] oldest;
      wire empty = count == 0;
      wire push = in_valid && in_ready;
      wire pop = out_valid && out_ready;

      assign in_ready  = count != DEPTH[COUNT_BITS-1:0];
      assign out_valid = in_valid || !empty;
      assign out_data  = empty ? in_data : oldest;

      leeboard_pointer #(.WORDS(DEPTH)) writer (.clk(clk), .rst(rst), .step(push), .address(tail));

      always @(posedge clk) if (push) slots[tail] <= in_data;

      always @(posedge clk)
        if (rst) count <= 0;
        else if (push != pop) count <= pop ? count - 1'b1 : count + 1'b1;

      if (!CLOCKED) begin : shallow
        wire [ADDRESS_BITS-1:0] head;
        leeboard_pointer #(.WORDS(DEPTH)) reader (.clk(clk), .rst(rst), .step(pop), .address(head));
        assign oldest = slots[head];
      end else begin : deep
        // Block RAM is read a cycle ahead, so a beat that is written in that cycle goes around it.
        localparam integer LAST = DEPTH - 1;
        reg [ADDRESS_BITS-1:0] head;
        reg [WIDTH-1:0] stored, newest;
        reg bypass;
        wire [ADDRESS_BITS-1:0] next_head = !pop ? head : head == LAST[ADDRESS_BITS-1:0] ? 0 : head + 1'b1;
        assign oldest = bypass ? newest : stored;
        always @(posedge clk) begin
          head   <= rst ? 0 : next_head;
          stored <= slots[next_head];
          newest <= in_data;
          bypass <= push && tail == next_head;
        end
      end
    end
  endgenerate
endmodule
